//! The instruction sets below this processor's best, which no other test reaches.

use fearless_simd::{Level, Simd};

use super::Worker;
use crate::tracking::plan::{Model, ZUse};
use crate::tracking::simulation::{BeadShape, Scene};
use crate::tracking::work::{Placement, Work};
use crate::tracking::{Frames, Method, Preset, Roi, Settings};

fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let between = [best.as_sse4_2().map(Simd::level), best.as_avx2().map(Simd::level)];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let between = [best.as_neon().map(Simd::level)];
    [best, Level::baseline()].into_iter().chain(between.into_iter().flatten()).collect()
}

#[test]
fn every_instruction_set_finds_the_same_position() -> crate::Result<()> {
    let pixels: Vec<u16> =
        Scene::new(51, 40)?.with_bead(BeadShape::dark(1.8), [27.3, 17.6, 3.0]).render(2000.0, 1);
    let (frames, bytes) = (Frames::new(&pixels, 51, 40)?, bytemuck::cast_slice(&pixels));
    for preset in [Preset::Default, Preset::Qtrk] {
        for method in [Method::Qi, Method::CrossCorrelation, Method::CentreOfMass] {
            let settings =
                Settings::new(51, 40).with_preset(preset).with_method(method).with_xcor_length_px(32);
            let (model, mut placement) = (Model::new(&settings, ZUse::None)?, Placement::default());
            placement.place(&model, frames.layout(), &[Roi::new(0, 0)])?;
            let work = Work::new(&model, &placement, &frames);
            let measure = |level| Worker { level, ..Worker::new(&model) }.measure(&work, bytes, 0).centre;
            let centres: Vec<_> = levels().into_iter().map(measure).collect();
            let agrees = |[x, y]: &[f32; 2]| (x - centres[0][0]).hypot(y - centres[0][1]) < 1e-4;
            assert!(centres.iter().all(agrees), "{preset}, {method}: {centres:?}");
        }
    }
    Ok(())
}
