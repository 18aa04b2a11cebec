//! The driver's library, which is loaded when a GPU is first asked for, and stays loaded.

use std::error::Error as _;
use std::sync::OnceLock;

use libloading::Library;

use crate::Result;
use crate::error::{ensure, error};

const LIBRARY_NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

pub(super) fn load() -> Result<&'static Library> {
    static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
    ensure!(usize::BITS == 64, DeviceUnavailable, "CUDA needs a 64-bit program");
    LIBRARY.get_or_init(|| open(LIBRARY_NAME).map_err(|failure| cause_of(&failure))).as_ref().map_err(
        |cause| {
            error!(DeviceUnavailable, "no NVIDIA driver is installed: {LIBRARY_NAME} does not load ({cause})")
        },
    )
}

/// Loads one of NVIDIA's libraries from the system's search path.
#[cfg(not(windows))]
pub(super) fn open(name: &str) -> Result<Library, libloading::Error> {
    // SAFETY: loading runs NVIDIA's initialisers, which have no preconditions.
    unsafe { Library::new(name) }
}

/// Loads one of NVIDIA's libraries from the program's folder, the system's, or one on `PATH`, unless it is loaded already.
/// Unlike Windows' own search, it leaves out the current folder, which may hold anyone's files.
#[cfg(windows)]
pub(super) fn open(name: &str) -> Result<Library, libloading::Error> {
    use libloading::os::windows::{self, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR};
    let load = |path: &std::path::Path, flags| {
        // SAFETY: loading runs NVIDIA's initialisers, which have no preconditions.
        unsafe { windows::Library::load_with_flags(path, flags) }.map(Library::from)
    };
    load(name.as_ref(), LOAD_LIBRARY_SEARCH_DEFAULT_DIRS).or_else(|failure| {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let mut files = std::env::split_paths(&folders).map(|folder| folder.join(name));
        let file = files.find(|file| file.is_absolute() && file.is_file()).ok_or(failure)?;
        load(&file, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR)
    })
}

/// What the system's loader said.
pub(super) fn cause_of(failure: &libloading::Error) -> String {
    failure.source().map_or_else(|| failure.to_string(), ToString::to_string)
}

/// Declares functions of the driver. Each is looked up at its first call, so a driver needs only those that are
/// used. One that is missing returns `CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER`.
macro_rules! entry_points {
    ($(pub fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> Status;)+) => {$(
        pub unsafe fn $name($($argument: $type),*) -> Status {
            type Function = unsafe extern "system" fn($($type),*) -> Status;
            static FUNCTION: std::sync::OnceLock<Option<Function>> = std::sync::OnceLock::new();
            let look_up = || {
                // SAFETY: the signature is that of cuda.h, and the library is never unloaded.
                let symbol = unsafe { super::library::load().ok()?.get::<Function>(stringify!($name)) };
                symbol.ok().map(|function| *function)
            };
            match FUNCTION.get_or_init(look_up) {
                // SAFETY: the caller meets the requirements that cuda.h states for this function.
                Some(function) => unsafe { function($($argument),*) },
                None => CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER,
            }
        }
    )+};
}

pub(super) use entry_points;
