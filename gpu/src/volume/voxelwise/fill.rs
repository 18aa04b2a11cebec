//! Filling with a pattern of 1, 2, 4 or 8 bytes.

use crate::portable::{Index, Map, builtin_kernels};

macro_rules! fills {
    ($($name:ident: $unit:ty),+) => {$(
        builtin_kernels! {
            pub struct $name {
                pub unit: $unit,
            }

            impl Map for $name {
                type Input = ();
                type Output = $unit;

                fn at(&self, _: Index, (): ()) -> $unit {
                    self.unit
                }
            }
        }
    )+};
}

fills!(Fill8: u8, Fill16: u16, Fill32: u32, Fill64: u64);
