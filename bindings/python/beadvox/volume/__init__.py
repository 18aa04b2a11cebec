"""Operations on volumes and images, for cryo-EM and CT.

A volume has the axes (z, y, x), and an image (y, x). A value for each axis, such as a spacing, may be one number for
all. Inputs have any real type and are never changed. Results are float32.

An array of CuPy or PyTorch is processed on its GPU, and gives one of the same kind. Others are processed on `device`:
"cpu", "cuda", "cuda:N", or "auto", which takes what `BEADVOX_DEVICE` names, or else a GPU for the long jobs that it
can do.
"""

from ._filters import bandpass, denoise, gaussian, highpass, lowpass, median, sharpen
from ._geometry import bin, pad, project, resample, resize, rotation, sphere_mask, threshold_mask, transform
from ._measures import (
    Alignment,
    FscCurve,
    Statistics,
    align,
    b_factor,
    centre_of_mass,
    find_shifts,
    fsc,
    histogram,
    normalize,
    percentiles,
    power_spectrum,
    statistics,
)

__all__ = [
    "Alignment",
    "FscCurve",
    "Statistics",
    "align",
    "b_factor",
    "bandpass",
    "bin",
    "centre_of_mass",
    "denoise",
    "find_shifts",
    "fsc",
    "gaussian",
    "highpass",
    "histogram",
    "lowpass",
    "median",
    "normalize",
    "pad",
    "percentiles",
    "power_spectrum",
    "project",
    "resample",
    "resize",
    "rotation",
    "sharpen",
    "sphere_mask",
    "statistics",
    "threshold_mask",
    "transform",
]
