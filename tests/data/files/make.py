"""Writes the samples in this folder with numpy, tifffile, imagecodecs, Pillow and mrcfile.

Those of `main` hold the same 3 x 5 x 18 stack, whose voxel number i is i % 101.
"""

import gzip
from pathlib import Path

import mrcfile
import numpy as np
import tifffile
from PIL import Image

HERE: Path = Path(__file__).parent
STACK: np.ndarray = (np.arange(3 * 5 * 18) % 101).reshape(3, 5, 18)


def tiff(name: str, dtype: str, **options: object) -> None:
    tifffile.imwrite(HERE / name, STACK.astype(dtype), **{"photometric": "minisblack", **options})


def pillow(name: str, mode: str, **options: object) -> None:
    first, *rest = [Image.fromarray(plane.astype("u1")).convert(mode) for plane in STACK]
    first.save(HERE / name, save_all=True, append_images=rest, **options)


def acquisitions() -> None:
    """Samples with contents of their own."""
    # Some LZW decoders fail on these tiles.
    sparse = np.random.default_rng(10).poisson(0.02, (128, 20)).astype("u2")
    tifffile.imwrite(HERE / "sparse_tiles_lzw.tif", sparse, compression="lzw", tile=(128, 128))
    with gzip.GzipFile(HERE / "sparse_tiles.npy.gz", "wb", mtime=0) as file:
        np.save(file, sparse)

    for name, bits, tile in [("12_bits", 12, None), ("10_bits_tiled", 10, (16, 16)), ("4_bits", 4, None)]:
        packed = (np.arange(2 * 5 * 19) * 397 % 2**bits).reshape(2, 5, 19).astype("u2" if bits > 8 else "u1")
        tifffile.imwrite(HERE / f"packed_{name}.tif", packed, bitspersample=bits, tile=tile)

    part = np.arange(4, dtype="u1").repeat(10).reshape(4, 2, 5)
    description = "ImageJ=1.51\nimages=2000\nframes=2000\n"
    tifffile.imwrite(HERE / "part_of_2000.tif", part, photometric="minisblack", description=description, metadata=None)
    raised = np.array([[0, 31768, 32768, 65535]], "u2")
    description = "ImageJ=1.54f\ncf=0\nc0=-32768.0\nc1=1.0\n"
    tifffile.imwrite(HERE / "imagej_signed.tif", raised, byteorder=">", description=description, metadata=None)

    for extension in ["png", "tif", "jpg"]:
        options = {"quality": 100} if extension == "jpg" else {}
        Image.new("RGB", (5, 3), (200, 100, 50)).save(HERE / f"colour.{extension}", **options)
    Image.fromarray(STACK[0].astype("u1")).save(HERE / "grey.jpg")
    np.save(HERE / "grey_jpg.npy", np.array(Image.open(HERE / "grey.jpg")))


def main() -> None:
    np.save(HERE / "u8.npy", STACK.astype("u1"))
    np.save(HERE / "big_endian_i64.npy", STACK.astype(">i8"))
    np.save(HERE / "fortran_u16.npy", np.asfortranarray(STACK.astype("<u2")))
    np.save(HERE / "f16_one_channel.npy", STACK.astype("<f2")[..., None])

    tiff("plain_u16.tif", "u2", rowsperstrip=2)
    tiff("big_endian_bigtiff_f32.tif", "f4", bigtiff=True, byteorder=">")
    tiff("tiled_deflate_i16.tif", "i2", tile=(16, 16), compression="zlib", predictor=True, byteorder=">")
    tiff("white_is_zero.tif", "u1", photometric="miniswhite", compression="zlib")
    tiff("planar.tif", "u1", photometric="rgb", planarconfig="separate")
    tiff("one_directory.tif", "u1", truncate=True)
    imagej = {"axes": "ZYX", "spacing": 1.5, "unit": "micron"}
    tiff("imagej_one_directory.tif", "u2", imagej=True, truncate=True, resolution=(4, 2), metadata=imagej)
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 1500, "PhysicalSizeZUnit": "nm"}
    tiff("spaced.ome.tif", "u1", metadata={"axes": "ZYX", **sizes})
    pillow("palette_lzw.tif", "P", compression="tiff_lzw")
    pillow("grey_as_rgb_packbits.tif", "RGB", compression="packbits")

    for name, dtype in [("big_endian_i16.mrc", ">i2"), ("f32.mrc.gz", "<f4"), ("i8.mrc.bz2", "i1")]:
        compression = {"gz": "gzip", "bz2": "bzip2"}.get(name.split(".")[-1])
        with mrcfile.new(HERE / name, STACK.astype(dtype), compression, overwrite=True) as mrc:
            mrc.voxel_size = (2500, 5000, 15000)

    (HERE / "frames").mkdir(exist_ok=True)
    Image.fromarray(STACK[0].astype("u2")).save(HERE / "frames/frame9.png")
    Image.fromarray(STACK[1].astype("u2")).save(HERE / "frames/frame10.png")
    Image.fromarray(STACK[2].astype("u2")).save(HERE / "frames/frame11.png")


if __name__ == "__main__":
    main()
    acquisitions()
