//! The portable mathematics, against the standard library's and libm's.

use beadvox::Device;
use beadvox::portable;
use beadvox::volume::Volume;
use fastrand::Rng;
use test_kernels::Function::{self, *};
use test_kernels::{Evaluate, evaluate};

const FUNCTIONS: [Function; 20] = [
    Sqrt, Floor, Ceil, Round, Hypot, Exp, Exp2, Ln, Log2, Log10, Cube, Powf, Sin, Cos, Tan, Atan2, Atan,
    Asin, Acos, Tanh,
];

fn standard(function: Function, x: f64, y: f64) -> f64 {
    match function {
        Sin | Cos | Tan if x.abs() > 2f64.powi(29) => f64::NAN,
        Sqrt => x.sqrt(),
        Floor => x.floor(),
        Ceil => x.ceil(),
        Round => x.round(),
        Hypot if x.is_nan() || y.is_nan() => f64::NAN,
        Hypot => x.hypot(y),
        Exp => x.exp(),
        Exp2 => x.exp2(),
        Ln => x.ln(),
        Log2 => x.log2(),
        Log10 => x.log10(),
        Cube => x.powi(3),
        Powf => x.powf(y),
        // The standard library takes these from the system, whose versions are rough under MinGW.
        Sin => libm::sin(x),
        Cos => libm::cos(x),
        Tan => libm::tan(x),
        Atan2 => libm::atan2(x, y),
        Atan => libm::atan(x),
        Asin => libm::asin(x),
        Acos => libm::acos(x),
        Tanh => libm::tanh(x),
    }
}

/// All pairs of special values, and then random ones of every size.
fn arguments(count: usize) -> Vec<(f64, f64)> {
    let rng = &mut Rng::with_seed(7);
    let sizes = [
        0.0,
        0.5,
        1.0,
        2.0,
        2.5,
        3.0,
        88.5,
        103.0,
        709.5,
        744.0,
        1e-44,
        1e-320,
        3e38,
        f64::MAX,
        f64::INFINITY,
        f64::NAN,
    ];
    let special: Vec<f64> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
    let mut random = || {
        let most_power = rng.choice([1, 4, 10, 130]).unwrap();
        (2.0 * rng.f64() - 1.0) * 2f64.powi(rng.i32(-most_power..=most_power))
    };
    let pairs = special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y)));
    pairs.chain((0..count).map(|_| (random(), random()))).collect()
}

#[test]
fn a_multiply_add_rounds_once() {
    let rng = &mut Rng::with_seed(3);
    for _ in 0..1000 {
        // What a product's rounding loses is exact in `f64`, and in whole numbers.
        let [a, b] = std::hint::black_box([rng.f32(), rng.f32()]);
        assert_eq!(f64::from(a.mul_add(b, -a * b)), f64::from(a) * f64::from(b) - f64::from(a * b));
        let [c, d] = [rng.i64(0..1 << 53), rng.i64(0..1 << 53)];
        let product = c as f64 * d as f64;
        assert_eq!(
            (c as f64).mul_add(d as f64, -product) as i128,
            i128::from(c) * i128::from(d) - product as i128
        );
    }
}

#[test]
fn errors_stay_within_the_stated_bounds() {
    for function in FUNCTIONS {
        for (x, y) in arguments(40_000) {
            let check = |found: f64, expected: f64, unit: f64, units: f64| {
                let is_same = found == expected || found.is_nan() && expected.is_nan();
                assert!(
                    is_same || (found - expected).abs() <= units * unit,
                    "{function:?}({x:e}, {y:e}) is {found:e}, not {expected:e}"
                );
            };
            let units = if matches!(function, Sqrt | Floor | Ceil | Round) { 0.0 } else { 4.0 };
            let expected = standard(function, (x as f32).into(), (y as f32).into()) as f32;
            let unit = (expected.abs() - expected.abs().next_down()).into();
            check(evaluate(function, x as f32, y as f32).into(), expected.into(), unit, units);

            let expected = standard(function, x, y);
            let size = if matches!(function, Sin | Cos) { expected.abs().max(1e-7) } else { expected.abs() };
            let more = if matches!(function, Powf) { 4.0 * (y * x.abs().ln()).abs() } else { 0.0 };
            check(evaluate(function, x, y), expected, size - size.next_down(), units + more);
        }
    }
}

pub fn every_device_gives_the_same_bits(device: &Device) {
    let (x, y): (Vec<_>, Vec<_>) = arguments(1000).into_iter().unzip();
    let shape = [1, 1, x.len()];
    let [first, second] =
        [&x, &y].map(|values| Volume::from_vec(shape, values.clone()).unwrap().to_device(device).unwrap());
    let (mut singles, mut doubles) =
        (Volume::zeros(device, shape).unwrap(), Volume::zeros(device, shape).unwrap());
    let bits = |value: f64| if value.is_nan() { 0x7ff8 << 48 } else { value.to_bits() };
    for function in FUNCTIONS {
        portable::map(&Evaluate { function }, (&first, &second), (&mut singles, &mut doubles)).unwrap();
        for (at, (single, double)) in
            singles.to_vec().unwrap().into_iter().zip(doubles.to_vec().unwrap()).enumerate()
        {
            let expected =
                [evaluate(function, x[at] as f32, y[at] as f32).into(), evaluate(function, x[at], y[at])];
            assert_eq!(
                [single.into(), double].map(bits),
                expected.map(bits),
                "{function:?}({}, {})",
                x[at],
                y[at]
            );
        }
    }
}
