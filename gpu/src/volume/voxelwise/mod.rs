//! The built-in maps.

pub mod arithmetic;
pub mod fill;
pub mod mask;
pub mod tensor;
