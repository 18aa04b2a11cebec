//! How this copy of the library behaves.
//!
//! The settings are words such as `version=10020`, which a test writes into its copy of the file. So the copies
//! in one process, such as two versions of cuFFT, can differ.
//!
//! | Word | Means |
//! |---|---|
//! | `version=N` | The driver's CUDA version, as `cuDriverGetVersion` gives it |
//! | `capability=N` | Ten times the compute capability |
//! | `memory=N` | Bytes of device memory |
//! | `uuid=N` | Names the GPU |
//! | `FUNCTION=CODE` | That function fails with this code |
//! | `after=N` | It does so only after this many calls |
//! | `name=TEXT` | Comes before each call in the log |

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{LazyLock, Mutex};

/// A mark for the test to find, and room for the words.
static TEXT: [u8; 256] = {
    let mut text = [b' '; 256];
    let mark = b"fake-cuda-settings:";
    text.split_at_mut(mark.len()).0.copy_from_slice(mark);
    text
};

static SETTINGS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    // SAFETY: this is a plain static. The read is volatile because the file has changed since it was compiled.
    let text = unsafe { std::ptr::read_volatile(&TEXT) };
    let text = String::from_utf8_lossy(&text);
    text.split(' ')
        .filter_map(|word| word.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
});

pub fn number(name: &str, default: u64) -> u64 {
    SETTINGS.get(name).map_or(default, |value| value.parse().expect("the setting is a number"))
}

/// Appends a line to the file that `FAKE_CUDA_LOG` names.
pub fn log(line: &str) {
    let path = std::env::var_os("FAKE_CUDA_LOG").expect("the test names a log");
    let mut file = std::fs::File::options().append(true).create(true).open(path).expect("the log opens");
    let name = SETTINGS.get("name").map_or("", String::as_str);
    file.write_all(format!("{name}{line}\n").as_bytes()).expect("the log has room");
}

/// Logs a call, and returns the code that it is to fail with, or zero.
pub fn begin_call(function: &'static str) -> i32 {
    static CALLS: Mutex<BTreeMap<&str, u64>> = Mutex::new(BTreeMap::new());
    log(function);
    let mut calls = CALLS.lock().unwrap();
    let count = calls.entry(function).or_default();
    *count += 1;
    if *count > number("after", 0) { number(function, 0) as i32 } else { 0 }
}
