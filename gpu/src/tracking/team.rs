//! The threads that work on one ROI together, and the arrays they share.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::afresh;

super::plain_data! {
    /// Two values that move in one access.
    #[repr(align(8))]
    pub struct Pair {
        pub first: f32,
        pub second: f32,
    }
}

/// An array in a ROI's working memory or among a plan's constant tables, placed by an [`ArrayLayout`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Array<V> {
    offset_bytes: u32,
    len: u32,
    element: PhantomData<V>,
}

impl<V> Array<V> {
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.len
    }

    /// The same bytes as elements of another type.
    #[inline(always)]
    pub fn cast<W>(self) -> Array<W> {
        let len = self.len * size_of::<V>() as u32 / size_of::<W>() as u32;
        Array { offset_bytes: self.offset_bytes, len, element: PhantomData }
    }

    /// The `N` elements from `index` on as the first of an array, so that one address serves them all.
    #[inline(always)]
    pub fn run_from<const N: usize>(self, index: u32) -> Array<[V; N]> {
        let len = self.len.saturating_sub(index) / N as u32;
        Array { offset_bytes: self.offset_bytes + index * size_of::<V>() as u32, len, element: PhantomData }
    }

    /// The byte offset of an element. The index is checked everywhere but on the GPU.
    #[inline(always)]
    #[track_caller]
    pub fn offset_of(self, index: u32) -> u32 {
        if cfg!(not(target_arch = "nvptx64")) {
            assert!(index < self.len, "an index is out of range");
        }
        self.offset_bytes + index * size_of::<V>() as u32
    }

    pub fn byte_range(self) -> core::ops::Range<usize> {
        self.offset_bytes as usize..self.offset_bytes as usize + self.len as usize * size_of::<V>()
    }
}

/// Places arrays one after the other, each on a 16-byte boundary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ArrayLayout {
    pub size_bytes: u32,
}

impl ArrayLayout {
    pub fn array<V>(&mut self, len: u32) -> Array<V> {
        let offset_bytes = self.size_bytes;
        self.size_bytes += (len * size_of::<V>() as u32).next_multiple_of(16);
        Array { offset_bytes, len, element: PhantomData }
    }
}

/// A warp or a block on the GPU, or one thread on the CPU. Every member makes the same calls.
///
/// Making a team on the GPU is `unsafe`; it vouches that the plan's arrays fit the team's memory.
pub trait Team: Copy {
    /// This member's index.
    fn rank(self) -> u32;
    fn size(self) -> u32;
    /// Waits for all members, and makes their writes visible.
    #[track_caller]
    fn sync(self);

    #[track_caller]
    fn get<V: Pod>(self, array: Array<V>, index: u32) -> V;
    #[track_caller]
    fn set<V: Pod>(self, array: Array<V>, index: u32, value: V);
    /// Reads one of the plan's tables.
    #[track_caller]
    fn constant<V: Pod>(self, table: Array<V>, index: u32) -> V;

    /// Sets an array's only element to a value that all members have.
    #[inline(always)]
    #[track_caller]
    fn set_once<V: Pod>(self, array: Array<V>, value: V) {
        if afresh(self.rank()) == 0 {
            self.set(array, 0, value);
        }
    }

    /// Shares the indices below `count` among the members. The same index always goes to the same member.
    #[inline(always)]
    fn for_each(self, count: u32, mut work: impl FnMut(u32)) {
        let mut index = self.rank();
        while index < count {
            // Members differ in their number of turns, so a warp would run every unrolled form of the loop.
            crate::keep_rolled();
            work(index);
            index += self.size();
        }
    }
}

/// Named sums, or a pair of such.
pub trait Sums: Copy + Default {
    fn plus(self, other: Self) -> Self;
    /// The total over the members of a team.
    fn over(self, team: impl Reduce) -> Self;
}

impl<A: Sums, B: Sums> Sums for (A, B) {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        (self.0.plus(other.0), self.1.plus(other.1))
    }

    #[inline(always)]
    fn over(self, team: impl Reduce) -> Self {
        (self.0.over(team), self.1.over(team))
    }
}

/// A team small enough to combine values cheaply: a warp, or one thread.
pub trait Reduce: Team {
    /// Combines the values of all members in a fixed order, and gives each the result.
    fn reduce<V: Pod>(self, value: V, combine: impl Fn(V, V) -> V) -> V;

    /// Gives `take` the `value` of each of this member's indices below `count`. It works out two at a time, so that a
    /// lone warp has other work while it waits for a result.
    #[inline(always)]
    fn for_each_value<V>(self, count: u32, value: impl Fn(u32) -> V, mut take: impl FnMut(V)) {
        let mut index = self.rank();
        while index < count {
            crate::keep_rolled();
            let next = index + self.size();
            let (first, second) = (value(index), value(if next < count { next } else { index }));
            take(first);
            if next < count {
                take(second);
            }
            index = next + self.size();
        }
    }

    /// The sums of `N` terms over the indices below `count`.
    #[inline(always)]
    fn sum<const N: usize>(self, count: u32, terms: impl Fn(u32) -> [f32; N]) -> [f32; N] {
        let mut sums = [0.0; N];
        self.for_each_value(
            count,
            terms,
            #[inline(always)]
            |terms| sums = add(sums, terms),
        );
        self.reduce(sums, add)
    }

    /// Like [`sum`](Self::sum), for terms with names, whose function may also write.
    #[inline(always)]
    fn total<S: Sums>(self, count: u32, mut terms: impl FnMut(u32) -> S) -> S {
        let mut sums = S::default();
        self.for_each(
            count,
            #[inline(always)]
            |index| sums = sums.plus(terms(index)),
        );
        sums.over(self)
    }

    /// The first index below `count` with the largest value. NaN never wins; if all are NaN, it is 0.
    #[inline(always)]
    fn arg_max(self, count: u32, value: impl Fn(u32) -> f32) -> u32 {
        let mut best = NO_CANDIDATE;
        self.for_each_value(
            count,
            #[inline(always)]
            |index| [value(index).to_bits(), index],
            #[inline(always)]
            |candidate| best = better(best, candidate),
        );
        self.reduce(best, better)[1]
    }
}

#[inline(always)]
pub(super) fn add<const N: usize>(mut sums: [f32; N], terms: [f32; N]) -> [f32; N] {
    for index in 0..N {
        sums[index] += terms[index];
    }
    sums
}

/// The bits of a value and its index, which every value but NaN beats.
pub(super) const NO_CANDIDATE: [u32; 2] = [f32::NEG_INFINITY.to_bits(), 0];

/// The candidate with the larger value, or of equal ones the first.
#[inline(always)]
pub(super) fn better(a: [u32; 2], b: [u32; 2]) -> [u32; 2] {
    let (a_value, b_value) = (f32::from_bits(a[0]), f32::from_bits(b[0]));
    if (b_value > a_value) | ((b_value == a_value) & (b[1] < a[1])) { b } else { a }
}
