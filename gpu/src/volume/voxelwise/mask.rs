//! A soft edge around a point.

use crate::math::{fma, sqrt};
use crate::portable::{Index, Map, builtin_kernels};
use crate::volume::elementary::SoftEdge;

builtin_kernels! {
    /// The edge at the distance from a point, in each layer.
    pub struct Sphere {
        pub centre: [f32; 3],
        /// The length of a voxel along each axis.
        pub steps: [f32; 3],
        pub edge: SoftEdge,
    }

    impl Map for Sphere {
        type Input = ();
        type Output = f32;

        fn at(&self, index: Index, (): ()) -> f32 {
            let offset = |axis: usize| (index.position()[axis] - self.centre[axis]) * self.steps[axis];
            let (z, y, x) = (offset(0), offset(1), offset(2));
            self.edge.at(sqrt(fma(x, x, fma(y, y, z * z))))
        }
    }
}
