//! Order statistics.

/// The value that this `share` of the finite values lies below. NaN if there is none.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    quantile_of(&mut values.into_iter().filter(|value| value.is_finite()).collect::<Vec<_>>(), share)
}

/// Likewise for values that are all finite, without allocating. It reorders them.
pub(super) fn quantile_of(values: &mut [f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    *values.select_nth_unstable_by(((values.len() as f64 * share) as usize).min(last), f64::total_cmp).1
}
