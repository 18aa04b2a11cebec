//! What a tracker is given: frames, their ROIs, and corrections of their pixels.

pub(super) mod calibration;
pub(super) mod corrections;
pub(super) mod foreign;
pub(super) mod frames;
pub(super) mod layout;
pub(super) mod roi;
