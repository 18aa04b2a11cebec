//! Working in the context and on the streams of the program that embeds the library.

#[cfg(feature = "cust")]
mod cust;
mod raw;
