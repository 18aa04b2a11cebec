//! Pictures as PNG, with a built-in font.

mod axis;
mod canvas;
pub mod curves;
pub mod frame;
pub mod fsc;
mod plot;
pub mod slices;
pub mod z_table;
