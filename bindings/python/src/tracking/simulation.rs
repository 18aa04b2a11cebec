//! Simulated beads.

use beadvox::tracking::simulation::{self, Optics};
use beadvox::tracking::{Pixel, PixelFormat};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::array::{Element, NewArray, pixel_format};
use crate::call::on_own_thread;
use crate::failure::{Failure, Outcome};

#[pyclass(frozen)]
pub struct BeadShape(simulation::BeadShape);

#[pymethods]
impl BeadShape {
    #[staticmethod]
    fn round(kind: &str, size_px: f64, contrast: f64) -> Outcome<Self> {
        let shape = match kind {
            "dark" => simulation::BeadShape::dark,
            "bright" => simulation::BeadShape::bright,
            "rings" => simulation::BeadShape::rings,
            "spot" => simulation::BeadShape::spot,
            _ => return Err(Failure::of_input(format!("`{kind}` is not a shape"))),
        };
        Ok(Self(shape(size_px).with_contrast(contrast)))
    }

    /// Each aberration is its size and its direction.
    #[staticmethod]
    fn sphere(
        radius_um: f64,
        wavelength_um: f64,
        aperture: f64,
        pixel_um: f64,
        coma: [f64; 2],
        astigmatism: [f64; 2],
        shifted_lamp: [f64; 2],
    ) -> Self {
        let optics = Optics::default()
            .with_wavelength_um(wavelength_um)
            .with_aperture(aperture)
            .with_pixel_um(pixel_um)
            .with_coma(coma[0], coma[1])
            .with_astigmatism(astigmatism[0], astigmatism[1])
            .with_shifted_lamp(shifted_lamp[0], shifted_lamp[1]);
        Self(simulation::BeadShape::sphere(radius_um, optics))
    }
}

#[pyclass]
pub struct Scene(simulation::Scene);

#[pymethods]
impl Scene {
    #[new]
    fn new(
        width: usize,
        height: usize,
        photons: f64,
        light_gradient: [f64; 2],
        vignetting: f64,
        motion_blur_px: [f64; 2],
    ) -> Outcome<Self> {
        let scene = simulation::Scene::new(width, height)?
            .with_photons(photons)
            .with_light_gradient(light_gradient[0], light_gradient[1])
            .with_vignetting(vignetting)
            .with_motion_blur(motion_blur_px[0], motion_blur_px[1]);
        Ok(Self(scene))
    }

    fn add_bead(&mut self, shape: &BeadShape, position: [f64; 3]) {
        self.0 = self.0.clone().with_bead(shape.0, position);
    }

    fn add_fringes(&mut self, contrast: f64, period_px: f64, direction_rad: f64, phase_rad: f64) {
        self.0 = self.0.clone().with_fringes(contrast, period_px, direction_rad, phase_rad);
    }

    fn add_dirt(&mut self, texture: f64, grain: f64, seed: u64) {
        self.0 = self.0.clone().with_dirt(texture, grain, seed);
    }

    /// Without a seed there is no noise.
    fn render(&self, py: Python, element: &str, level: f64, seed: Option<u64>) -> Outcome<Py<PyAny>> {
        let render = match pixel_format(element)? {
            PixelFormat::U8 => render::<u8>,
            PixelFormat::U16 => render::<u16>,
            _ => render::<f32>,
        };
        render(py, self.0.clone(), level, seed)
    }

    fn cramer_rao_bound(&self, py: Python, bead: usize) -> Outcome<[f64; 3]> {
        Ok(py.detach(|| self.0.cramer_rao_bound(bead))?)
    }
}

fn render<P: Pixel + Element>(
    py: Python,
    scene: simulation::Scene,
    level: f64,
    seed: Option<u64>,
) -> Outcome<Py<PyAny>> {
    let draw = move || {
        Ok(seed.map_or_else(|| scene.render_noise_free::<P>(level), |seed| scene.render(level, seed)))
    };
    Ok(NewArray(py.detach(|| on_own_thread(draw))?).into_py_any(py)?)
}
