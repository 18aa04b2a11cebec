//! Simulated experiments: a bead behind imperfect optics, its Z stack, and frames with something in the way.

use std::f64::consts::TAU;

use beadvox::Device;
use beadvox::tracking::simulation::{BeadShape, Optics, Scene};
use beadvox::tracking::{Frames, Roi, Settings, Tracker, ZTable, ZTableBuilder};

pub const PLANE_UM: f64 = 0.1;
/// The pixel value of the background.
pub const LEVEL: f64 = 2000.0;

pub struct Random(pub fastrand::Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.f64()
    }

    /// A vector in any direction, with a length in this range.
    pub fn offset(&mut self, shortest: f64, longest: f64) -> [f64; 2] {
        let (length, (sin, cos)) = (self.between(shortest, longest), self.between(0.0, TAU).sin_cos());
        [length * cos, length * sin]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disturbance {
    None,
    Flicker,
    Gradient,
    HotPixel,
    OffCentre,
    Dust,
    Neighbour,
    Crowd,
    Fringes,
    Vignetting,
    MotionBlur,
    LargerBead,
    TwoBeads,
    Mask,
    BroadBackground,
    Exposure,
    HotCluster,
    Glow,
    Jiggle,
    Shadow,
}

impl Disturbance {
    pub const ALL: [Self; 20] = [
        Self::None,
        Self::Flicker,
        Self::Gradient,
        Self::HotPixel,
        Self::OffCentre,
        Self::Dust,
        Self::Neighbour,
        Self::Crowd,
        Self::Fringes,
        Self::Vignetting,
        Self::MotionBlur,
        Self::LargerBead,
        Self::TwoBeads,
        Self::Mask,
        Self::BroadBackground,
        Self::Exposure,
        Self::HotCluster,
        Self::Glow,
        Self::Jiggle,
        Self::Shadow,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Look {
    Hologram,
    /// A fluorescent bead near the focus, and far from it.
    Spot,
    Disc,
}

/// A background as a lab has it.
#[derive(Clone, Copy, Debug)]
pub struct Background {
    pub texture: f64,
    pub grain: f64,
    pub slope_per_px: [f64; 2],
    pub seed: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Experiment {
    pub look: Look,
    pub background: Option<Background>,
    pub size: usize,
    pub radius_um: f64,
    pub optics: Optics,
    pub electrons: f64,
    pub first_z_um: f64,
    pub planes: usize,
    pub frames_per_plane: usize,
}

/// How the stack for a table with images is taken. By default the frames are the ROI, and the bead holds still.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sweep {
    /// The pixels beyond the ROI on each side.
    pub margin_px: usize,
    /// How far the bead may be from its place in a frame, and a plane from its even step.
    pub jitter_px: f64,
    pub unevenness_planes: f64,
    /// Whether the stack has a quarter of the light, and the stage misses its positions by up to a tenth of a plane.
    pub is_noisy: bool,
    /// Whether the stage goes up and comes back, and how far it drifts along x from plane to plane.
    pub comes_back: bool,
    pub drift_px: f64,
}

/// One frame of an experiment.
pub struct Shot {
    pub pixels: Vec<u16>,
    /// x and y in pixels and z in µm, of the experiment's bead and then of any others.
    pub beads: Vec<[f64; 3]>,
}

impl Experiment {
    /// A bead of 2.8 µm whose rings overfill its ROI.
    pub fn usual(optics: Optics) -> Self {
        Self {
            look: Look::Hologram,
            background: None,
            size: 64,
            radius_um: 1.4,
            optics,
            electrons: 2400.0,
            first_z_um: 3.5,
            planes: 61,
            frames_per_plane: 4,
        }
    }

    /// Any bead, microscope and light, with up to 0.3 waves of coma, of astigmatism or of both.
    pub fn random(random: &mut Random) -> Self {
        let mut aberration = || {
            let waves = [0.0, 0.3, random.between(0.0, 0.3)][random.0.usize(..3)];
            (waves, random.between(0.0, TAU))
        };
        let (coma, astigmatism) = (aberration(), aberration());
        let lamp_shift = [0.0, 0.0, random.between(0.0, 0.05)][random.0.usize(..3)];
        let optics = (Optics::default().with_aperture(random.between(0.8, 1.1)))
            .with_pixel_um(random.between(0.095, 0.13))
            .with_coma(coma.0, coma.1)
            .with_astigmatism(astigmatism.0, astigmatism.1)
            .with_shifted_lamp(lamp_shift, random.between(0.0, TAU));
        Self {
            look: Look::Hologram,
            background: None,
            size: [48, 64, 64, 64, 80, 100][random.0.usize(..6)],
            radius_um: [0.5, 1.4, random.between(0.5, 1.4)][random.0.usize(..3)],
            optics,
            electrons: 1500.0 * random.between(0.0, 2.5).exp(),
            first_z_um: random.between(0.5, 4.0),
            planes: 41,
            frames_per_plane: [1, 4][random.0.usize(..2)],
        }
    }

    /// Likewise, but also fluorescent beads, a lab's background, and stacks that cross the focus.
    pub fn of_any_kind(random: &mut Random) -> Self {
        let plain = Self::random(random);
        let background = Background {
            texture: random.between(0.02, 0.05),
            grain: random.between(0.008, 0.012),
            slope_per_px: random.offset(0.0005, 0.0023),
            seed: random.0.u64(..),
        };
        let look = [Look::Spot, Look::Disc].get(random.0.usize(..10)).copied().unwrap_or(Look::Hologram);
        Self {
            look,
            background: random.0.bool().then_some(background),
            electrons: plain.electrons / if look == Look::Hologram { 1.0 } else { 30.0 },
            first_z_um: match (random.0.usize(..6), look) {
                (0, _) => random.between(-2.0, -0.5),
                (_, Look::Hologram) => plain.first_z_um,
                _ => random.between(0.3, 1.0),
            },
            ..plain
        }
    }

    pub fn settings(&self) -> Settings {
        Settings::new(self.size, self.size)
    }

    pub fn middle(&self) -> f64 {
        (self.size as f64 - 1.0) / 2.0
    }

    pub fn shape(&self) -> BeadShape {
        match self.look {
            Look::Hologram => BeadShape::sphere(self.radius_um, self.optics),
            Look::Spot => BeadShape::spot(0.8 + 0.6 * self.radius_um).with_contrast(25.0),
            Look::Disc => BeadShape::disc(1.5 + self.radius_um).with_contrast(25.0),
        }
    }

    /// Adds a bead whose z is in µm.
    fn add_bead(&self, scene: Scene, [x, y, z_um]: [f64; 3]) -> Scene {
        let z_per_um = if self.look == Look::Hologram { 1.0 } else { 3.5 };
        scene.with_bead(self.shape(), [x, y, z_per_um * z_um])
    }

    pub fn z_of(&self, plane: f64) -> f64 {
        self.first_z_um + PLANE_UM * plane
    }

    fn empty_scene(&self) -> Scene {
        let scene = Scene::new(self.size, self.size).unwrap().with_photons(self.electrons);
        let Some(Background { texture, grain, slope_per_px, seed }) = self.background else { return scene };
        let [across, down] = slope_per_px.map(|slope| slope * self.size as f64);
        scene.with_dirt(texture, grain, seed).with_light_gradient(across, down)
    }

    pub fn scene(&self, position: [f64; 3]) -> Scene {
        self.add_bead(self.empty_scene(), position)
    }

    /// A place within two pixels of the middle, and two planes or more inside the table.
    pub fn any_position(&self, random: &mut Random) -> [f64; 3] {
        let [x, y] = [(); 2].map(|()| self.middle() + random.between(-2.0, 2.0));
        [x, y, self.z_of(random.between(2.0, self.planes as f64 - 3.0))]
    }

    /// A Z stack in which the bead jitters sideways.
    pub fn stack(&self, random: &mut Random) -> Vec<u16> {
        let mut pixels = Vec::new();
        for plane in 0..self.planes {
            let [x, y] = [(); 2].map(|()| self.middle() + random.between(-0.7, 0.7));
            let scene = self.scene([x, y, self.z_of(plane as f64)]);
            pixels.extend(
                (0..self.frames_per_plane).flat_map(|_| scene.render::<u16>(LEVEL, random.0.u64(..))),
            );
        }
        pixels
    }

    pub fn table_of(&self, stack: &[u16]) -> ZTable {
        let mut builder = ZTableBuilder::new(&Device::cpu(), &self.settings()).unwrap().without_images();
        for (plane, pixels) in stack.chunks(stack.len() / self.planes).enumerate() {
            let frames = Frames::new(pixels, self.size, self.size).unwrap();
            builder.add(&frames, &[Roi::new(0, 0)], self.z_of(plane as f64)).unwrap();
        }
        builder.check().unwrap();
        builder.finish().unwrap().with_unit("um")
    }

    pub fn table(&self, random: &mut Random) -> ZTable {
        self.table_of(&self.stack(random))
    }

    pub fn image_table(&self, sweep: Sweep, random: &mut Random) -> ZTable {
        let Sweep { margin_px, jitter_px, unevenness_planes, is_noisy, comes_back, drift_px } = sweep;
        let electrons = self.electrons / if is_noisy { 4.0 } else { 1.0 };
        let frame = Self { size: self.size + 2 * margin_px, electrons, ..*self };
        let home = [(); 2].map(|()| frame.middle() + random.between(-0.5, 0.5));
        let mut builder = ZTableBuilder::new(&Device::cpu(), &self.settings()).unwrap();
        let way_back = (0..self.planes).rev().filter(|_| comes_back);
        for (step, plane) in (0..self.planes).chain(way_back).enumerate() {
            let z = self.z_of(plane as f64 + random.between(-unevenness_planes, unevenness_planes));
            let true_z = z + if is_noisy { PLANE_UM * random.between(-0.1, 0.1) } else { 0.0 };
            let mut pixels = Vec::new();
            for _ in 0..self.frames_per_plane {
                let [x, y] = home.map(|place| place + random.between(-jitter_px, jitter_px));
                pixels.extend(
                    frame
                        .scene([x + drift_px * step as f64, y, true_z])
                        .render::<u16>(LEVEL, random.0.u64(..)),
                );
            }
            let frames = Frames::new(&pixels, frame.size, frame.size).unwrap();
            builder.add(&frames, &[Roi::new(margin_px as i32, margin_px as i32)], z).unwrap();
        }
        builder.finish().unwrap().with_unit("um")
    }

    pub fn tracker(&self, device: &Device, table: &ZTable) -> Tracker {
        let mut tracker = Tracker::new(device, &self.settings()).unwrap();
        tracker.set_z_table(Some(table)).unwrap();
        tracker
    }

    pub fn shot(&self, disturbance: Disturbance, random: &mut Random) -> Shot {
        let side = self.size as f64;
        let [mut x, mut y, z] = self.any_position(random);
        let mut beads = Vec::new();
        let mut scene = self.empty_scene();
        let mut own = *self;
        let mut level = LEVEL;
        // Half of the frames get the full strength.
        let strength = random.between(0.0, 2.0).min(1.0);
        let mut neighbour = |random: &mut Random, nearest: f64, farthest: f64, z_spread: f64| {
            let [dx, dy] = random.offset(nearest, farthest);
            beads.push([x + dx, y + dy, z + random.between(-z_spread, z_spread)]);
        };
        match disturbance {
            Disturbance::None
            | Disturbance::HotPixel
            | Disturbance::HotCluster
            | Disturbance::Mask
            | Disturbance::Shadow => {}
            Disturbance::Exposure => {
                let share = random.between(0.25, 1.2);
                level *= share;
                scene = scene.with_photons(share * self.electrons);
            }
            Disturbance::Glow => {
                let [dx, dy] = random.offset(0.0, side / 5.0);
                let height = strength * if self.look == Look::Hologram { 1.0 } else { 5.0 };
                let glow = BeadShape::spot(random.between(0.15, 0.3) * side).with_contrast(height);
                scene = scene.with_bead(glow, [x + dx, y + dy, 0.0]);
            }
            Disturbance::Jiggle => {
                let [across, down] = random.offset(0.0, 4.0);
                scene = scene.with_motion_blur(across, down);
            }
            Disturbance::Flicker => level *= random.between(0.7, 1.3),
            Disturbance::Gradient => {
                let [across, down] = random.offset(0.5 * strength, 0.5 * strength);
                scene = scene.with_light_gradient(across, down);
            }
            Disturbance::OffCentre => {
                let [dx, dy] = random.offset(side / 16.0, side / 2.5);
                (x, y) = (x + dx, y + dy);
            }
            Disturbance::Dust => {
                let [dx, dy] = random.offset(0.0, side / 3.0);
                let speck = BeadShape::spot(random.between(1.0, 3.0)).with_contrast(-0.5 * strength);
                scene = scene.with_bead(speck, [x + dx, y + dy, 0.0]);
            }
            Disturbance::Neighbour => neighbour(random, 30.0, 45.0, 1.0),
            Disturbance::Crowd => (0..random.0.usize(2..5)).for_each(|_| neighbour(random, 26.0, 70.0, 1.0)),
            Disturbance::TwoBeads => neighbour(random, 6.0, 12.0, 0.2),
            Disturbance::Fringes => {
                let period_px = random.between(6.0, 40.0);
                scene = scene.with_fringes(
                    0.05 * strength,
                    period_px,
                    random.between(0.0, TAU),
                    random.between(0.0, TAU),
                );
            }
            Disturbance::Vignetting => scene = scene.with_vignetting(0.16 * strength),
            Disturbance::MotionBlur => {
                let [across, down] = random.offset(10.0 * strength, 10.0 * strength);
                scene = scene.with_motion_blur(across, down);
            }
            Disturbance::LargerBead => own.radius_um *= 1.2,
            Disturbance::BroadBackground => {
                let [dx, dy] = random.offset(0.0, side / 4.0);
                let hump = BeadShape::spot(random.between(0.25, 0.5) * side)
                    .with_contrast(random.between(-0.3, 0.5));
                scene = scene.with_bead(hump, [x + dx, y + dy, 0.0]);
            }
        }
        beads.insert(0, [x, y, z]);
        let scene = beads.iter().fold(scene, |scene, &position| own.add_bead(scene, position));
        let mut pixels = scene.render::<u16>(level, random.0.u64(..));
        if disturbance == Disturbance::HotPixel {
            pixels[random.0.usize(..self.size * self.size)] = random.0.u16(4000..60_000);
        }
        if disturbance == Disturbance::Exposure {
            let offset = random.0.u16(..500);
            pixels.iter_mut().for_each(|pixel| *pixel = pixel.saturating_add(offset));
        }
        if disturbance == Disturbance::HotCluster {
            let [dx, dy] = random.offset(0.0, 10.0);
            let first = (y + dy) as usize * self.size + (x + dx) as usize;
            let excess = (LEVEL * random.between(0.0, 3.0).exp()) as u16;
            for step in &[0, 1, self.size, self.size + 1][..random.0.usize(1..=4)] {
                pixels[first + step] = pixels[first + step].saturating_add(excess);
            }
        }
        if disturbance == Disturbance::Shadow {
            let ([across, down], distance_px) = (random.offset(1.0, 1.0), random.between(0.0, side / 2.0));
            for (index, pixel) in pixels.iter_mut().enumerate() {
                let along_px =
                    across * ((index % self.size) as f64 - x) + down * ((index / self.size) as f64 - y);
                let shade = 0.15 * strength * (1.0 + ((along_px - distance_px) / 4.0).tanh());
                *pixel = (f64::from(*pixel) * (1.0 - shade)) as u16;
            }
        }
        if disturbance == Disturbance::Mask {
            let radius_px = random.between(0.3, 0.5) * side;
            let offset = |at: usize| at as f64 - self.middle();
            let is_outside =
                |index: &usize| offset(index % self.size).hypot(offset(index / self.size)) > radius_px;
            (0..pixels.len()).filter(is_outside).for_each(|index| pixels[index] = 0);
        }
        Shot { pixels, beads }
    }
}

/// How far aberrations move the centre that a tracker sees from the bead's own, at each plane of an experiment.
pub struct ApparentShift {
    first_z_um: f64,
    by_plane: Vec<[f64; 2]>,
}

impl ApparentShift {
    pub fn measure(experiment: &Experiment) -> Self {
        let middle = experiment.middle();
        let image = |plane| {
            experiment.scene([middle, middle, experiment.z_of(plane as f64)]).render_noise_free::<f32>(1.0)
        };
        let pixels: Vec<f32> = (0..experiment.planes).flat_map(image).collect();
        let rows = Tracker::new(&Device::cpu(), &experiment.settings()).unwrap().track_rois(&pixels).unwrap();
        Self {
            first_z_um: experiment.first_z_um,
            by_plane: rows.iter().map(|row| [row.x - middle, row.y - middle]).collect(),
        }
    }

    /// Where a bead at this position appears to a fit of its images, which leaves only the mean shift.
    pub fn apply_mean(&self, [x, y, z]: [f64; 3]) -> [f64; 3] {
        let mean = |axis: usize| {
            self.by_plane.iter().map(|shift| shift[axis]).sum::<f64>() / self.by_plane.len() as f64
        };
        [x + mean(0), y + mean(1), z]
    }

    /// Where a bead at this position appears.
    pub fn apply(&self, [x, y, z]: [f64; 3]) -> [f64; 3] {
        let plane = ((z - self.first_z_um) / PLANE_UM).clamp(0.0, (self.by_plane.len() - 1) as f64);
        let (below, above) = (self.by_plane[plane.floor() as usize], self.by_plane[plane.ceil() as usize]);
        let shift = |axis: usize| below[axis] + plane.fract() * (above[axis] - below[axis]);
        [x + shift(0), y + shift(1), z]
    }
}
