//! Seeded damage to every kind of file. Whatever a parser makes of it, it neither panics nor hangs.
