"""Converts volumes with beadvox, and reads the results with the field's own libraries.

Usage: interop.py PROGRAM SCRATCH_FOLDER
"""

import io
import subprocess
import sys
from pathlib import Path

import mrcfile
import numpy as np
import tifffile

SPACING: tuple[float, float, float] = (2.5, 0.3, 1.0 / 7.0)
DTYPES: tuple[str, ...] = ("u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8", "c8")


def check_mrc(path: Path, voxels: np.ndarray) -> None:
    report = io.StringIO()
    assert mrcfile.validate(path, print_file=report), report.getvalue()
    with mrcfile.open(path) as mrc:
        np.testing.assert_array_equal(mrc.data, voxels)
        np.testing.assert_allclose(mrc.voxel_size.tolist()[::-1], SPACING, rtol=1e-6)


def check_tiff(path: Path, voxels: np.ndarray) -> None:
    with tifffile.TiffFile(path) as tiff:
        np.testing.assert_array_equal(tiff.asarray().reshape(voxels.shape), voxels, strict=True)
        np.testing.assert_array_equal([page.asarray() for page in tiff.pages], voxels)
        x_resolution, y_resolution = tiff.pages[0].resolution
        spacing = (tiff.imagej_metadata["spacing"], 1 / y_resolution, 1 / x_resolution)
        np.testing.assert_allclose(spacing, SPACING, rtol=1e-12)


def check_npy(path: Path, voxels: np.ndarray) -> None:
    for mmap_mode in (None, "r"):
        np.testing.assert_array_equal(np.load(path, mmap_mode=mmap_mode), voxels, strict=True)


def main(program: str, folder: Path) -> None:
    random = np.random.default_rng(1)
    checks = {"mrc": check_mrc, "tif": check_tiff, "npy": check_npy}
    passed = 0
    for dtype in DTYPES:
        for shape in ((5, 6, 7), (1, 3, 9)):
            voxels = random.integers(0, 128, shape).astype(dtype)
            np.save(folder / "in.npy", voxels)
            for extension, check in checks.items():
                output = folder / f"out.{extension}"
                spacing = ",".join(map(repr, SPACING))
                subprocess.run([program, "volume", "convert", folder / "in.npy", output, "--spacing", spacing], check=True)
                check(output, voxels)
                passed += 1
    print(f"{passed} passed, 0 failed")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
