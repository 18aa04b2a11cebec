//! The exports that need no tracker. After a failure `QTrkGetWarnings` with a null tracker gives its cause.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use super::{Image, RayGrid, drawing, normalise_profile};
use crate::failure::{Outcome, caught};
use crate::handles::lock;
use crate::pointers::{self, count};
use crate::qtrk::records::{FloatImage, Point2, Point3, RoiPosition};

/// A copy of the caller's image.
struct Copied {
    pixels: Vec<f32>,
    width: usize,
    source: *mut f32,
}

impl Copied {
    /// # Safety
    /// `image` is null or leads to a record whose pixels are null or as many as it says.
    unsafe fn of(image: *const FloatImage) -> Outcome<Self> {
        // SAFETY: the caller vouches for the record.
        let FloatImage { pixels: source, width, height } = unsafe { pointers::read("the image", image) }?;
        let (width, height) = (count("the image's width", width)?, count("the image's height", height)?);
        // SAFETY: and for its pixels.
        let pixels =
            unsafe { pointers::read_all("the image's pixels", source, width.saturating_mul(height)) }?;
        Ok(Self { pixels, width, source })
    }

    fn image(&self) -> Outcome<Image<'_>> {
        Image::new(&self.pixels, self.width)
    }
}

/// Changes the caller's image, unless `change` fails. That takes the pixels and the width.
///
/// # Safety
/// As for [`Copied::of`], and the pixels can be written.
unsafe fn change_image(image: *const FloatImage, change: impl FnOnce(&mut [f32], usize) -> Outcome) {
    // SAFETY: the pixels go back to where they came from.
    _ = caught(|| unsafe {
        let mut copied = Copied::of(image)?;
        change(&mut copied.pixels, copied.width)?;
        pointers::write_all("the image's pixels", copied.source, &copied.pixels)
    });
}

/// Each call draws other noise, and each run of a program the same.
fn next_seed() -> u64 {
    static SEED: AtomicU64 = AtomicU64::new(1);
    SEED.fetch_add(1, Ordering::Relaxed)
}

/// The lists that `QTrkFindBeads` has given out, by their address.
static POSITION_LISTS: Mutex<BTreeMap<usize, Vec<RoiPosition>>> = Mutex::new(BTreeMap::new());

#[unsafe(no_mangle)]
unsafe extern "C" fn QTrkFindBeads(
    image: *const FloatImage,
    example_left: i32,
    example_top: i32,
    roi_size: i32,
    spacing: f32,
    acceptance: f32,
    bead_count: *mut i32,
    example_image: *const FloatImage,
) -> *mut RoiPosition {
    // SAFETY: both images are as their records say, and `bead_count` can be written.
    let find = || unsafe {
        pointers::write("the count", bead_count, 0)?;
        let (frame, size_px) = (Copied::of(image)?, count("the ROI's size", roi_size)?);
        let corner = [count("the example's left", example_left)?, count("the example's top", example_top)?];
        let example = frame.image()?.square(corner, size_px)?;
        if let Ok(FloatImage { pixels, width, height }) = pointers::read("the example", example_image)
            && (width, height) == (roi_size, roi_size)
        {
            pointers::write_all("the example's pixels", pixels, &example)?;
        }
        let least_distance_px = spacing * size_px as f32 / 2.0;
        let corners = frame.image()?.find_like(corner, size_px, least_distance_px, acceptance)?;
        pointers::write("the count", bead_count, corners.len() as i32)?;

        // The spare room gives even an empty list an address of its own.
        let mut positions = Vec::with_capacity(corners.len() + 1);
        positions
            .extend(corners.iter().map(|&[left, top]| RoiPosition { left: left as i32, top: top as i32 }));
        let start = positions.as_mut_ptr();
        lock(&POSITION_LISTS).insert(start.addr(), positions);
        Ok(start)
    };
    caught(find).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn QTrkFreeROIPositions(positions: *mut RoiPosition) {
    lock(&POSITION_LISTS).remove(&positions.addr());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ComputeRadialProfile(
    profile: *mut f32,
    rings: i32,
    angles: i32,
    inner_radius_px: f32,
    outer_radius_px: f32,
    centre: Point2,
    image: *const FloatImage,
    fallback: f32,
    normalise: u8,
) {
    _ = caught(|| {
        let grid = RayGrid::new(
            count("the rings", rings)?,
            count("the angles", angles)?,
            inner_radius_px,
            outer_radius_px,
        )?;
        // SAFETY: the image is as its record says.
        let mut values =
            grid.profile(&unsafe { Copied::of(image) }?.image()?, [centre.x, centre.y], fallback);
        if normalise != 0 {
            normalise_profile(&mut values);
        }
        // SAFETY: `profile` has a value for each ring.
        unsafe { pointers::write_all("the profile", profile, &values) }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn NormalizeRadialProfile(profile: *mut f32, rings: i32) {
    // SAFETY: `profile` has a value for each ring.
    _ = caught(|| unsafe {
        let mut values = pointers::read_all("the profile", profile, count("the rings", rings)?)?;
        normalise_profile(&mut values);
        pointers::write_all("the profile", profile, &values)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn NormalizeImage(image: *const FloatImage) {
    let stretch = |pixels: &mut [f32], _| {
        drawing::stretch_to_unit_range(pixels);
        Ok(())
    };
    // SAFETY: the image is as its record says.
    unsafe { change_image(image, stretch) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GenerateImageFromLUT(
    image: *const FloatImage,
    table: *const FloatImage,
    inner_radius_px: f32,
    outer_radius_px: f32,
    position: Point3,
    spline: u8,
    oversampling: i32,
) {
    // SAFETY: both images are as their records say.
    unsafe {
        change_image(image, |pixels, width| {
            let profile = drawing::blend_planes(&Copied::of(table)?.image()?, position.z, spline != 0)?;
            let (radii_px, centre) = ([inner_radius_px, outer_radius_px], [position.x, position.y]);
            drawing::draw_profile(
                pixels,
                width,
                &profile,
                radii_px,
                centre,
                count("the oversampling", oversampling)?,
            )
        });
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ApplyPoissonNoise(image: *const FloatImage, photons: f32, level: f32) {
    let add_noise = |pixels: &mut [f32], _| {
        drawing::add_shot_noise(pixels, photons, level, next_seed());
        Ok(())
    };
    // SAFETY: the image is as its record says.
    unsafe { change_image(image, add_noise) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ApplyGaussianNoise(image: *const FloatImage, sigma: f32) {
    let add_noise = |pixels: &mut [f32], _| {
        drawing::add_gaussian_noise(pixels, sigma, next_seed());
        Ok(())
    };
    // SAFETY: the image is as its record says.
    unsafe { change_image(image, add_noise) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GenerateGaussianSpotImage(
    image: *const FloatImage,
    centre: Point2,
    sigma_px: f32,
    total: f32,
    background: f32,
) {
    let draw = |pixels: &mut [f32], width| {
        drawing::draw_gaussian_spot(pixels, width, [centre.x, centre.y], sigma_px, total, background)
    };
    // SAFETY: the image is as its record says.
    unsafe { change_image(image, draw) }
}

/// Seconds since the first call.
#[unsafe(no_mangle)]
extern "C" fn GetPreciseTime() -> f64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_secs_f64()
}
