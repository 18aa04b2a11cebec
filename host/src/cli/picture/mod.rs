//! Pictures as PNG, with a built-in font.

mod axis;
mod canvas;
pub mod curves;
pub mod frame;
mod plot;
pub mod slices;
pub mod z_table;
