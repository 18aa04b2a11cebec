//! The profiles and the tables that MagScope stores.

mod bins;

use beadvox::Device;
use beadvox::for_bindings::on_threads;
use pyo3::prelude::*;

use crate::array::{Array, Element, NewArray};
use crate::call::stoppable;
use crate::failure::{Outcome, ensure};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("LEAST_TABLE_PLANES", beadvox::for_bindings::LEAST_SMOOTHED_PLANES)?;
    module.add_class::<BinnedTable>()?;
    module.add_function(wrap_pyfunction!(images_first, module)?)?;
    module.add_function(wrap_pyfunction!(binned_profiles, module)?)
}

/// Of a stack with the axes (y, x, image): `count` images from `first` on, one after the other.
#[pyfunction]
fn images_first(py: Python, stack: &Array, first: usize, count: usize) -> Outcome<Py<PyAny>> {
    let [height, width, images] = stack.three_axes()?;
    ensure!(count > 0 && first.saturating_add(count) <= images, "the stack has only {images} images");
    match stack.element.as_str() {
        u8::NAME => transposed::<u8>(py, stack, first, [count, height, width]),
        u16::NAME => transposed::<u16>(py, stack, first, [count, height, width]),
        _ => transposed::<f32>(py, stack, first, [count, height, width]),
    }
}

fn transposed<T: Element>(py: Python, stack: &Array, first: usize, shape: [usize; 3]) -> Outcome<Py<PyAny>> {
    // A task reads whole cache lines, and so should take many images, but each thread needs a task.
    let (cpu, images_per_line) = (Device::cpu(), 64 / size_of::<T>());
    let group_len = shape[0].div_ceil(cpu.threads()).min(images_per_line);
    let (values, images, pixels) = (stack.values::<T>()?, stack.shape[2], shape[1] * shape[2]);
    let mut array = Array::empty::<T>(py, &shape)?;
    // SAFETY: the array is new, and Python gets it only once it is filled.
    let turned = unsafe { array.values_mut::<T>() }?;
    py.detach(|| {
        on_threads(&cpu, turned.chunks_mut(group_len * pixels).enumerate(), |(group, turned)| {
            for (row, places) in values.chunks(shape[2] * images).enumerate() {
                for (image, turned) in (first + group * group_len..).zip(turned.chunks_mut(pixels)) {
                    let from = places[image..].iter().step_by(images);
                    turned[row * shape[2]..].iter_mut().zip(from).for_each(|(to, from)| *to = *from);
                }
            }
        })
    });
    Ok(array.to_python(py))
}

#[pyfunction]
fn binned_profiles(py: Python, frames: &Array, centres: &Array, oversample: usize) -> Outcome<NewArray<f64>> {
    ensure!(!frames.is_on_gpu(), "the frames must be on the host");
    let centres = centres.values::<f64>()?.as_chunks().0;
    stoppable(py, |_| {
        frames.with_frames(|frames| bins::binned_profiles(frames, centres, oversample).map(NewArray))
    })
}

#[pyclass(frozen)]
struct BinnedTable(bins::BinnedTable);

#[pymethods]
impl BinnedTable {
    #[new]
    fn new(py: Python, plane_z: &Array, profiles: &Array) -> Outcome<Self> {
        py.detach(|| bins::BinnedTable::new(plane_z.values()?, profiles.values()?).map(Self))
    }

    fn z_of(&self, py: Python, profiles: &Array) -> Outcome<NewArray<f64>> {
        stoppable(py, |_| self.0.z_of(profiles.values()?).map(NewArray))
    }
}
