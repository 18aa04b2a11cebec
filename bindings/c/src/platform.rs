//! What differs between Windows and other systems.

use std::path::PathBuf;

/// Keeps the library loaded until the process ends. LabVIEW and MATLAB unload a library when they are done with it,
/// which would take the code away under its idle threads. On Linux `build.rs` sees to this.
pub fn stay_loaded() {
    #[cfg(windows)]
    {
        const PIN: u32 = 1;
        const FROM_ADDRESS: u32 = 4;
        #[link(name = "kernel32")]
        unsafe extern "system" {
            fn GetModuleHandleExW(flags: u32, address: *const (), module: *mut usize) -> i32;
        }
        // SAFETY: the address lies in this library, and the module's handle goes into a local.
        unsafe { GetModuleHandleExW(PIN | FROM_ADDRESS, stay_loaded as *const (), &mut 0) };
    }
}

#[cfg(unix)]
pub fn path_from(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

/// UTF-8, or else the system's code page, in which LabVIEW and .NET pass text by default.
#[cfg(windows)]
pub fn path_from(bytes: &[u8]) -> PathBuf {
    use std::os::windows::ffi::OsStringExt;

    const SYSTEM_PAGE: u32 = 0;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn MultiByteToWideChar(
            page: u32,
            flags: u32,
            from: *const u8,
            len: i32,
            to: *mut u16,
            room: i32,
        ) -> i32;
    }
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let len = i32::try_from(bytes.len()).unwrap_or(i32::MAX);
    let mut wide = vec![0; len as usize];
    // SAFETY: both buffers have `len` elements.
    let written = unsafe { MultiByteToWideChar(SYSTEM_PAGE, 0, bytes.as_ptr(), len, wide.as_mut_ptr(), len) };
    std::ffi::OsString::from_wide(&wide[..written as usize]).into()
}
