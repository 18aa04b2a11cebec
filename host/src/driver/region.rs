//! Boxes of bytes in pitched memory, as copies see them.

/// Where a box starts, and how its rows and slices are spaced.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub address: u64,
    pub row_pitch_bytes: u64,
    pub slice_pitch_bytes: u64,
    /// Host memory, pinned or not, as opposed to the device's.
    #[cfg_attr(not(any(feature = "cuda", feature = "emulator")), expect(dead_code))]
    pub on_host: bool,
}

impl Place {
    /// Device memory that holds one row.
    pub fn device(address: u64) -> Self {
        Self { address, row_pitch_bytes: 0, slice_pitch_bytes: 0, on_host: false }
    }

    /// Host memory that holds one row.
    pub fn host<T>(start: *const T) -> Self {
        Self { on_host: true, ..Self::device(start as u64) }
    }

    pub fn pitched(self, row_pitch_bytes: u64, slice_pitch_bytes: u64) -> Self {
        Self { row_pitch_bytes, slice_pitch_bytes, ..self }
    }

    /// The same layout, starting at the given row of the given slice.
    pub fn at(self, slice: u64, row: u64) -> Self {
        Self { address: self.address + slice * self.slice_pitch_bytes + row * self.row_pitch_bytes, ..self }
    }
}

/// A copy of `slices` × `rows` × `row_bytes`. The padding between rows is neither read nor written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub from: Place,
    pub to: Place,
    pub row_bytes: u64,
    pub rows: u64,
    pub slices: u64,
}

impl Transfer {
    pub fn linear(from: Place, to: Place, size_bytes: u64) -> Self {
        Self { from, to, row_bytes: size_bytes, rows: 1, slices: 1 }
    }

    pub fn is_empty(&self) -> bool {
        self.row_bytes == 0 || self.rows == 0 || self.slices == 0
    }

    /// The same copy with as few dimensions as both layouts allow.
    pub fn simplified(mut self) -> Self {
        if self.rows == 1 {
            self.from.row_pitch_bytes = self.from.slice_pitch_bytes;
            self.to.row_pitch_bytes = self.to.slice_pitch_bytes;
        }
        let places = [self.from, self.to];
        if places.iter().all(|place| place.slice_pitch_bytes == place.row_pitch_bytes * self.rows) {
            self.rows *= std::mem::replace(&mut self.slices, 1);
        }
        if places.iter().all(|place| place.row_pitch_bytes == self.row_bytes) {
            self.row_bytes *= std::mem::replace(&mut self.rows, 1);
        }
        self
    }

    /// Source and destination of each row.
    pub fn row_places(self) -> impl Iterator<Item = (Place, Place)> {
        (0..self.slices).flat_map(move |slice| {
            (0..self.rows).map(move |row| (self.from.at(slice, row), self.to.at(slice, row)))
        })
    }
}
