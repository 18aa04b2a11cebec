//! Taking plain data apart into its numbers.

use bytemuck::Pod;

use crate::portable::Plain;

/// An integer or a float of up to 64 bits.
pub trait Number: Pod {
    /// The nearest value, with ties to even. Integers saturate, and take NaN as zero.
    fn nearest(value: f64) -> Self;
    /// Its bits, as the low ones.
    fn to_slot(self) -> u64;
    fn from_slot(slot: u64) -> Self;
}

/// Adding it leaves the rounded integer in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

macro_rules! numbers {
    ($($($type:ty: $bits:ty),+ => |$value:ident| $nearest:expr;)+) => {$($(
        impl Number for $type {
            #[inline(always)]
            fn nearest($value: f64) -> Self {
                ($nearest) as Self
            }

            #[inline(always)]
            fn to_slot(self) -> u64 {
                bytemuck::cast::<Self, $bits>(self).into()
            }

            #[inline(always)]
            fn from_slot(slot: u64) -> Self {
                bytemuck::cast(slot as $bits)
            }
        }
    )+)+};
}

numbers! {
    u8: u8, i8: u8, u16: u16, i16: u16, u32: u32, i32: u32 => |value| {
        let value = if value.is_nan() { 0.0 } else { value };
        (value.clamp(Self::MIN.into(), Self::MAX.into()) + ROUNDER).to_bits()
    };
    u64: u64, i64: u64 => |value| if value.abs() < ROUNDER / 3.0 { value + ROUNDER - ROUNDER } else { value };
    f32: u32, f64: u64 => |value| value;
}

/// Reads or replaces the numbers of a [`Plain`] value, one by one.
pub trait Visitor {
    fn visit<N: Number>(&mut self, number: &mut N);
}

/// Replaces each number with what `replace` makes of its count, its bits, and whether it has more than 32.
#[inline(always)]
pub fn map_slots<T: Plain>(mut value: T, replace: impl FnMut(usize, u64, bool) -> u64) -> T {
    struct Slots<F>(usize, F);

    impl<F: FnMut(usize, u64, bool) -> u64> Visitor for Slots<F> {
        #[inline(always)]
        fn visit<N: Number>(&mut self, number: &mut N) {
            *number = N::from_slot(self.1(self.0, number.to_slot(), size_of::<N>() > 4));
            self.0 += 1;
        }
    }

    value.visit(&mut Slots(0, replace));
    value
}

/// Gives `store` each number's count and bits.
#[inline(always)]
pub fn store_slots<T: Plain>(value: T, mut store: impl FnMut(usize, u64)) {
    map_slots(
        value,
        #[inline(always)]
        |count, slot, _| {
            store(count, slot);
            slot
        },
    );
}

/// The reverse of [`store_slots`]. Any value will do as the `model`.
#[inline(always)]
pub fn load_slots<T: Plain>(model: T, mut load: impl FnMut(usize) -> u64) -> T {
    map_slots(
        model,
        #[inline(always)]
        |count, _, _| load(count),
    )
}

/// A value whose numbers are all the nearest to `value`.
pub fn filled_with<T: Plain + Pod>(value: f64) -> T {
    struct Fill(f64);

    impl Visitor for Fill {
        fn visit<N: Number>(&mut self, number: &mut N) {
            *number = N::nearest(self.0);
        }
    }

    let mut filled = T::zeroed();
    filled.visit(&mut Fill(value));
    filled
}

/// A hash of a name and some numbers, in the manner of FNV.
pub const fn fingerprint(name: &str, parts: &[u64]) -> u64 {
    let (name, mut hash, mut place) = (name.as_bytes(), 0xcbf2_9ce4_8422_2325_u64, 0);
    while place < name.len() + parts.len() {
        let part = if place < name.len() { name[place] as u64 } else { parts[place - name.len()] };
        hash = (hash ^ part).wrapping_mul(0x100_0000_01b3).rotate_left(29);
        place += 1;
    }
    hash
}
