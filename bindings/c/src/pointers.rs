//! The caller's pointers and numbers, checked. Each function takes the argument's name, for its message.
//!
//! Arrays are copied in and out, because LabVIEW on 32-bit Windows aligns nothing. Only pixels are borrowed.
//!
//! # Safety
//! All functions here need a pointer that is null or leads to `len` elements, of a type for which any bits are valid.

use std::ffi::{CStr, c_char};
use std::fmt::Display;

use crate::failure::{Outcome, ensure, failure};

/// A count or a size that may not be negative.
pub fn count<N: TryInto<usize> + Display + Copy>(name: &str, number: N) -> Outcome<usize> {
    let fitting = number.try_into().ok().filter(|&count| count <= isize::MAX as usize);
    fitting.ok_or_else(|| failure!(BEADVOX_ERROR_WRONG_SIZE, "{name} cannot be {number}"))
}

/// Fails for a null pointer to an array that is not empty, or for a length that no array can have.
pub fn check<T>(name: &str, start: *const T, len: usize) -> Outcome {
    ensure!(len == 0 || !start.is_null(), BEADVOX_ERROR_NULL_POINTER, "{name} is a null pointer");
    let fits = len.checked_mul(size_of::<T>()).is_some_and(|bytes| bytes <= isize::MAX as usize);
    ensure!(fits, BEADVOX_ERROR_WRONG_SIZE, "{name} cannot have {len} elements");
    Ok(())
}

/// An empty vector with room for `len` elements.
pub fn room_for<T>(name: &str, len: usize) -> Outcome<Vec<T>> {
    let mut values = Vec::new();
    let has_room = values.try_reserve_exact(len).is_ok();
    ensure!(has_room, BEADVOX_ERROR_OUT_OF_MEMORY, "there is no memory for the {len} elements of {name}");
    Ok(values)
}

/// The bytes must stay as they are for `'a`.
pub unsafe fn borrow<'a>(name: &str, start: *const u8, len: usize) -> Outcome<&'a [u8]> {
    check(name, start, len)?;
    // SAFETY: the pointer is not null, so it leads to `len` bytes.
    Ok(if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } })
}

pub unsafe fn read_all<T: Copy>(name: &str, start: *const T, len: usize) -> Outcome<Vec<T>> {
    check(name, start, len)?;
    let mut values = room_for(name, len)?;
    // SAFETY: each index lies in the array.
    values.extend((0..len).map(|index| unsafe { start.add(index).read_unaligned() }));
    Ok(values)
}

pub unsafe fn read<T: Copy>(name: &str, from: *const T) -> Outcome<T> {
    check(name, from, 1)?;
    // SAFETY: the pointer is not null, so it leads to a value.
    Ok(unsafe { from.read_unaligned() })
}

/// The array has room for `values`.
pub unsafe fn write_all<T: Copy>(name: &str, start: *mut T, values: &[T]) -> Outcome {
    check(name, start, values.len())?;
    // SAFETY: the array has room, and our own values are no part of it.
    unsafe { start.cast::<u8>().copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values)) };
    Ok(())
}

pub unsafe fn write<T: Copy>(name: &str, to: *mut T, value: T) -> Outcome {
    // SAFETY: the pointer is null or leads to one value.
    unsafe { write_all(name, to, &[value]) }
}

/// The bytes before the zero that ends the text.
pub unsafe fn text_bytes(name: &str, start: *const c_char) -> Outcome<Vec<u8>> {
    check(name, start, 1)?;
    // SAFETY: the pointer is not null, so it leads to text that ends in a zero.
    Ok(unsafe { CStr::from_ptr(start) }.to_bytes().to_vec())
}
