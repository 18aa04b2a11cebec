//! The results of EMAN2, CONRAD and the oracle in `tests/data/volumes`.

use std::path::{Path, PathBuf};

use beadvox::Device;
use beadvox::volume::{
    AdaptiveFilter, Border, Complex32, ComplexPart, Fft, Filter, Interpolation, Padding, PeakSearch,
    Refinement, Sigmoid, Texture, Thresholds, Transform, Volume,
};
use serde_json::Value;

use crate::support::{assert_close, fetch, parts};

const TOLERANCE: f64 = 2e-5;

fn path(name: &str) -> PathBuf {
    let built_in = || Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data");
    std::env::var_os("BEADVOX_TEST_DATA").map_or_else(built_in, PathBuf::from).join("volumes").join(name)
}

/// The floats of an NPY file of version 1.
fn floats(name: &str) -> Vec<f32> {
    let bytes = std::fs::read(path(name)).unwrap();
    let start = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
    bytes[start..].as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

struct Case(Value);

/// The `count` cases with these operations.
fn cases(operations: &[&str], count: usize) -> Vec<Case> {
    let all: Vec<Value> = serde_json::from_slice(&std::fs::read(path("cases.json")).unwrap()).unwrap();
    let chosen: Vec<_> =
        all.into_iter().filter(|case| operations.iter().any(|name| case["op"] == *name)).map(Case).collect();
    assert_eq!(chosen.len(), count);
    chosen
}

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

impl Case {
    fn number(&self, key: &str) -> f64 {
        self.0[key].as_f64().unwrap()
    }

    fn triple(&self, key: &str) -> [f64; 3] {
        let mut triple: [f64; 3] = numbers(&self.0[key]).try_into().unwrap();
        if key.ends_with("_xyz") {
            triple.reverse();
        }
        triple
    }

    fn blank(&self, device: &Device) -> Volume<f32> {
        let mut volume = Volume::zeros(device, self.triple("shape").map(|length| length as usize)).unwrap();
        if self.0.get("spacing").is_some() {
            volume.set_spacing(self.triple("spacing")).unwrap();
        }
        volume
    }

    fn input(&self, device: &Device) -> Volume<f32> {
        let mut volume = self.blank(device);
        volume.write_from(&floats(self.0["input"].as_str().unwrap())).unwrap();
        volume
    }

    #[track_caller]
    fn check(&self, output: &str, found: &[f64], tolerance: f64) {
        let name = format!("{}.{output}.npy", self.0["name"].as_str().unwrap());
        assert_close(found, &floats(&name).into_iter().map(f64::from).collect::<Vec<_>>(), tolerance, name);
    }

    fn padding(&self) -> Padding {
        let count = |key| self.0[key].as_u64().unwrap_or(0) as usize;
        Padding::conrad(count("mirror"), count("cuty"), count("uneven") == 1).unwrap()
    }
}

pub fn measurements(device: &Device) {
    for case in cases(&["measure"], 5) {
        let (volume, expected) = (case.input(device), &case.0["expect"]);
        assert_close(
            &[volume.edge_mean().unwrap()],
            &[expected["edge_mean"].as_f64().unwrap()],
            TOLERANCE,
            &case.0["name"],
        );
        let [z, y, x] = volume.statistics().unwrap().max_position.map(|index| index as f64);
        assert_eq!(numbers(&expected["peak"]), [x, y, z]);
        let limits = case.triple("limits_xyz");
        let search = if limits[0] < 0.0 {
            PeakSearch::new()
        } else {
            PeakSearch::new().with_reach(limits.map(|limit| limit as usize))
        };
        for (key, refinement) in [("wrapped", Refinement::None), ("soft", Refinement::CentreOfMass)] {
            let peak = volume.wrapped_peak(&search.with_refinement(refinement)).unwrap();
            let [z, y, x] = peak.offset;
            assert_close(&[x, y, z, peak.value], &numbers(&expected[key]), TOLERANCE, &case.0["name"]);
        }
    }
}

pub fn transforms(device: &Device) {
    for case in cases(&["transform"], 3) {
        let mut volume = case.input(device);
        let turn = Transform::euler(case.number("az"), case.number("alt"), case.number("phi"));
        let texture = Texture::new(&volume, Interpolation::Linear, Border::Constant(0.0)).unwrap();
        texture
            .resample(&turn.scaled(case.number("scale")).shifted(case.triple("shift_xyz")), &mut volume)
            .unwrap();
        case.check("out", &fetch(&volume), TOLERANCE);
    }
}

pub fn padding(device: &Device) {
    for case in cases(&["pad"], 5) {
        let padded = case.input(device).padded(&case.padding()).unwrap();
        let cropped = padded.cropped(&case.padding()).unwrap();
        case.check("padded", &fetch(&padded), 0.0);
        case.check("cropped", &fetch(&cropped), 0.0);
        assert_eq!((cropped.spacing(), cropped.origin()), (case.triple("spacing"), [0.0; 3]));
    }
}

pub fn sigmoid(device: &Device) {
    for case in cases(&["sigmoid"], 1) {
        let mut volume = case.input(device);
        let step = Sigmoid::new(case.number("low"), case.number("high"));
        volume
            .sigmoid(
                &step
                    .with_levels(case.number("out_low"), case.number("out_high"))
                    .with_exponent(case.number("smooth")),
            )
            .unwrap();
        case.check("out", &fetch(&volume), TOLERANCE);
    }
}

pub fn fourier_transforms(device: &Device) {
    for case in cases(&["fft"], 2) {
        let (source, mut shifted) = (case.input(device), case.blank(device));
        let [mut forward, mut inverse] = [(); 2].map(|()| source.convert::<Complex32>().unwrap());
        let mut fft = Fft::new(device, source.shape()).unwrap();
        fft.forward(&mut forward).unwrap();
        fft.inverse(&mut inverse).unwrap();
        shifted.fft_shift_from(&source).unwrap();
        case.check("forward", &parts(&forward.to_vec().unwrap()), TOLERANCE);
        case.check("inverse", &parts(&inverse.to_vec().unwrap()), TOLERANCE);
        case.check("shifted", &fetch(&shifted), 0.0);
    }
}

pub fn filters(device: &Device) {
    for case in cases(&["gauss", "lowpass", "highpass", "dirweights", "quadrature"], 11) {
        let (operation, number) = (case.0["op"].as_str().unwrap(), |key| case.number(key));
        let filter = match operation {
            "gauss" => Filter::gaussian(number("alpha")),
            "lowpass" => Filter::low_pass(number("lp")),
            "highpass" => {
                Filter::high_pass(number("lp")).along(Filter::directions()[number("k") as usize], 1)
            }
            "dirweights" => Filter::directional(case.triple("dir3"), number("A") as u32),
            _ => Filter::quadrature(case.triple("dir3"), number("A") as u32, number("ri"), number("B")),
        };
        let (mut gains, mut centred) = (case.blank(device), case.blank(device));
        if case.0["one_sided"] == 1 { filter.one_sided() } else { filter }.tabulate(&mut gains).unwrap();
        centred.fft_shift_from(&gains).unwrap();
        case.check("out", &fetch(if operation == "dirweights" { &centred } else { &gains }), TOLERANCE);
    }
}

pub fn adaptive_filter(device: &Device) {
    for case in cases(&["aniso", "pipeline"], 7) {
        let mut filter = AdaptiveFilter::conrad().with_padding(case.padding());
        if case.0["name"] != "aniso_default" {
            filter = filter
                .with_thresholds(Thresholds::Absolute { low: case.number("low"), high: case.number("high") })
                .with_levels(case.number("out_low"), case.number("out_high"))
                .with_exponent(case.number("smooth"))
                .with_order(case.number("A") as u32)
                .with_bandwidth_octaves(case.number("B"))
                .with_centre_frequency(case.number("ri"))
                .with_tensor_sigma(case.number("alpha"))
                .with_cutoff(case.number("lp"))
                .with_off_diagonal_gain(case.0["g"].as_f64().unwrap_or(2.0));
        }
        let (source, mut target, mut norm) = (case.input(device), case.blank(device), case.blank(device));
        filter
            .plan(device, source.shape(), source.spacing())
            .unwrap()
            .run(&source, &mut target, Some(&mut norm))
            .unwrap();
        case.check("out", &fetch(&target), TOLERANCE);
        if case.0["op"] == "aniso" {
            case.check("norm", &fetch(&norm), TOLERANCE);
        }
    }
}

/// The filter's intermediate results, rebuilt from the public operations.
pub fn adaptive_stages(device: &Device) {
    const ENTRIES: [(usize, usize); 6] = [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)];
    let case = cases(&["aniso"], 5).into_iter().find(|case| case.0["stages"] == 1).unwrap();
    let [source, mut spare, mut gains] = [(); 3].map(|()| case.input(device));
    let mut fft = Fft::new(device, source.shape()).unwrap().with_faces(beadvox::volume::Faces::Periodic);
    // Off the diagonal, twice the entry.
    let dual = |n: [f64; 3], (row, column): (usize, usize)| {
        if row == column { 1.25 * n[row] * n[row] - 0.25 } else { 2.5 * n[row] * n[column] }
    };

    let mut tensor = ENTRIES.map(|_| case.blank(device));
    for direction in Filter::directions() {
        let mut response = source.convert::<Complex32>().unwrap();
        Filter::quadrature(direction, 1, case.number("ri"), case.number("B")).tabulate(&mut gains).unwrap();
        fft.forward(&mut response).unwrap();
        response.multiply(&gains).unwrap();
        fft.inverse(&mut response).unwrap();
        gains.take_part(&response, ComplexPart::Magnitude).unwrap();
        fft.filter(&gains, &Filter::gaussian(case.number("alpha")), &mut spare).unwrap();
        tensor
            .iter_mut()
            .zip(ENTRIES)
            .for_each(|(sum, entry)| sum.weighted_sum(1.0, &spare, dual(direction, entry)).unwrap());
    }
    for (volume, (row, column)) in tensor.iter().zip(ENTRIES) {
        case.check(&format!("T{row}{column}"), &fetch(volume), TOLERANCE);
    }

    let mut high = case.blank(device);
    for direction in Filter::directions() {
        gains.clear().unwrap();
        tensor
            .iter()
            .zip(ENTRIES)
            .for_each(|(volume, entry)| gains.weighted_sum(1.0, volume, dual(direction, entry)).unwrap());
        fft.filter(&source, &Filter::high_pass(case.number("lp")).along(direction, 1), &mut spare).unwrap();
        spare.multiply(&gains).unwrap();
        high.add(&spare).unwrap();
    }
    spare.take_largest_eigenvalue(tensor.each_ref().map(Volume::view)).unwrap();
    case.check("lambda1", &fetch(&spare), TOLERANCE);
    high.divide(&spare).unwrap();
    case.check("high", &fetch(&high), TOLERANCE);
    fft.filter(&source, &Filter::low_pass(case.number("lp")), &mut spare).unwrap();
    case.check("low", &fetch(&spare), TOLERANCE);
}
