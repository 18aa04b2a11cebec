//! Handles are numbers in a table, not addresses. So one that is made up, freed or of another kind is an error, and
//! freeing one while another thread uses it is safe.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::failure::{Failure, Outcome, failure};

type Object = Arc<dyn Any + Send + Sync>;

struct Table {
    objects: BTreeMap<u64, Object>,
    /// No number is given out twice. They start high, so that a count passed by mistake is no handle.
    next: u32,
}

static TABLE: Mutex<Table> = Mutex::new(Table { objects: BTreeMap::new(), next: 0x1000_0000 });

/// Locks also after a panic, which the call that met it has reported.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A new handle. It has 32 bits, so that it also fits in any pointer.
pub fn insert(object: impl Any + Send + Sync) -> Outcome<u64> {
    crate::platform::stay_loaded();
    let mut table = lock(&TABLE);
    let handle = u64::from(table.next);
    let used_up = || failure!(BEADVOX_ERROR_LIMIT_EXCEEDED, "the process has used up its handles");
    table.next = table.next.checked_add(1).ok_or_else(used_up)?;
    table.objects.insert(handle, Arc::new(object));
    Ok(handle)
}

/// `kind` names a `T` for the message.
pub fn get<T: Any + Send + Sync>(handle: u64, kind: &str) -> Outcome<Arc<T>> {
    let object = lock(&TABLE).objects.get(&handle).cloned();
    object.and_then(|object| object.downcast().ok()).ok_or_else(|| not_live(handle, kind))
}

/// The object ends when the last call that uses it has returned.
pub fn remove(handle: u64) -> Outcome {
    // Ending an object can take long, so the table is unlocked first.
    let object = lock(&TABLE).objects.remove(&handle);
    object.map(drop).ok_or_else(|| not_live(handle, "handle"))
}

fn not_live(handle: u64, kind: &str) -> Failure {
    failure!(BEADVOX_ERROR_BAD_HANDLE, "{handle:#x} is not a {kind}, or has been freed")
}
