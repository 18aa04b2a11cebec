//! Telling regions of one value from measured voxels.

use crate::portable::drivers::channel::Converted;
use crate::portable::{Index, Reduce, builtin_kernels};

builtin_kernels! {
    /// Over three neighbours in a row: how often the value changes, and how often it changes again at once.
    pub struct Changes;

    impl Reduce for Changes {
        type Input = (Converted<f64>, Converted<f64>, Converted<f64>);
        type Total = [u64; 2];
        const IDENTITY: [u64; 2] = [0; 2];

        fn term(&self, _: Index, (Converted(first), Converted(second), Converted(third)): Self::Input) -> [u64; 2] {
            [(first != second).into(), ((first != second) & (second != third)).into()]
        }

        fn combine(a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
            [a[0] + b[0], a[1] + b[1]]
        }
    }
}
