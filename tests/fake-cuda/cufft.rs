//! cuFFT, whose plans need no memory and do nothing.

crate::export! {
    fn cufftCreate(plan: *mut i32) { *plan = 1 }
    fn cufftDestroy() {}
    fn cufftSetAutoAllocation() {}
    fn cufftSetStream() {}
    fn cufftSetWorkArea() {}
    fn cufftMakePlanMany64() {}
    fn cufftExecC2C() {}
    fn cufftExecR2C() {}
    fn cufftExecC2R() {}
}
