"""Pictures as inputs, against Pillow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image, ImageOps

from support import command, command_error, identity, save

pytestmark = pytest.mark.any_isa

BICUBIC = Image.Resampling.BICUBIC
NOISE = Image.fromarray(np.random.default_rng(0).integers(64, 192, (6, 8, 3), np.uint8))
PHOTO = NOISE.resize((64, 48), BICUBIC)  # Smooth, and clear of black and white.
PIXELS = np.array(PHOTO)


@pytest.fixture
def fed(tmp_path):
    """Gives what an input of the declared type receives."""

    def run(declared, *options, picture=PHOTO, name="picture.png", **saving):
        picture.save(tmp_path / name, **saving)
        command("run", save(identity(declared), tmp_path / "m.onnx"), *options, tmp_path / name, "-o", tmp_path)
        return np.load(tmp_path / "y.npy")

    return run


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("float[N, 3, H, W]", PIXELS.transpose(2, 0, 1)[None] / 255),
        ("float[N, C, H, W]", PIXELS.transpose(2, 0, 1)[None] / 255),
        ("float[1, 48, 64, 3]", PIXELS[None] / 255),
        ("float[2, 48, 64, 3]", np.stack([PIXELS, PIXELS]) / 255),
        ("float[3, H, W]", PIXELS.transpose(2, 0, 1) / 255),
        ("uint8[H, W, 3]", PIXELS),
        ("int8[1, H, W, 3]", PIXELS[None].astype(int) - 128),
        ("uint8[H, W, 4]", np.array(PHOTO.convert("RGBA"))),
    ],
)
def test_layouts_and_types(fed, declared, expected):
    found = fed(declared)
    assert found.shape == expected.shape
    assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("declared", "shape"), [("N, 1, 8, 8", (1, 1, 8, 8)), ("N, 8, 8", (1, 8, 8)), ("8, 8", (8, 8)), ("N, 64", (1, 64))]
)
def test_grey_inputs(fed, declared, shape):
    expected = np.array(PHOTO.convert("F").resize((8, 8), BICUBIC)).reshape(shape)
    assert_allclose(fed(f"float[{declared}]", "--raw"), expected, atol=1e-2, strict=True)


@pytest.mark.parametrize(
    ("mode", "name"), [("L", "p.png"), ("P", "p.png"), ("1", "p.png"), ("RGB", "p.bmp"), ("L", "p.bmp"), ("P", "p.bmp")]
)
def test_lossless_formats(fed, mode, name):
    picture = PHOTO.convert(mode)
    assert_array_equal(fed("uint8[H, W, 3]", picture=picture, name=name), picture.convert("RGB"))


def test_sixteen_bits(fed):
    samples = np.array([[0, 1, 1000], [40000, 65534, 65535]], np.uint16)
    assert_allclose(fed("float[H, W]", picture=Image.fromarray(samples)), samples / 65535, atol=1e-6)


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_alpha_is_laid_on_white(fed, mode):
    picture = PHOTO.convert(mode)
    picture.putalpha(Image.linear_gradient("L").resize(PHOTO.size))
    expected = Image.alpha_composite(Image.new("RGBA", PHOTO.size, "white"), picture.convert("RGBA")).convert("RGB")
    assert_allclose(fed("float[H, W, 3]", "--raw", picture=picture), expected, atol=1)


@pytest.mark.parametrize(("mode", "progressive"), [("RGB", False), ("RGB", True), ("L", False), ("CMYK", False)])
def test_jpeg(fed, tmp_path, mode, progressive):
    found = fed("float[H, W, 3]", "--raw", picture=PHOTO.convert(mode), name="p.jpg", progressive=progressive)
    assert_allclose(found, Image.open(tmp_path / "p.jpg").convert("RGB"), atol=3)  # Decoders round differently.


@pytest.mark.parametrize("endian", ["<", ">"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_turned_upright(fed, tmp_path, orientation, endian):
    exif = Image.Exif()
    exif.endian = endian
    exif[ExifTags.Base.Make] = "camera"
    exif[ExifTags.Base.Orientation] = orientation
    found = fed("float[H, W, 3]", "--raw", name="p.jpg", exif=exif)
    assert_allclose(found, ImageOps.exif_transpose(Image.open(tmp_path / "p.jpg")), atol=3)


@pytest.mark.parametrize(
    ("declared", "options", "expected"),
    [
        ("20, 30, 3", [], PHOTO.resize((30, 20), BICUBIC)),
        ("100, 70, 3", [], PHOTO.resize((70, 100), BICUBIC)),
        ("24, W, 3", [], PHOTO.resize((32, 24), BICUBIC)),
        ("H, W, 3", ["--shape", "x=20x30x3"], PHOTO.resize((30, 20), BICUBIC)),
        ("24, 24, 3", ["--resize", "crop"], ImageOps.fit(PHOTO, (24, 24), BICUBIC)),
        ("32, 32, 3", ["--resize", "pad"], ImageOps.pad(PHOTO, (32, 32), BICUBIC)),
    ],
)
def test_resizing(fed, declared, options, expected):
    # Pillow rounds to whole levels after each of its two passes.
    assert_allclose(fed(f"float[{declared}]", "--raw", *options), expected, atol=1.2)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--imagenet"], (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
        (["--mean", "0.1,0.2,0.3", "--std", "0.5"], (PIXELS / 255 - [0.1, 0.2, 0.3]) / 0.5),
        (["--std", "1", "2", "4", "--mean", "-1", "0", "-0.5"], (PIXELS / 255 - [-1, 0, -0.5]) / [1, 2, 4]),
        (["--mean", "104,", "117,", "123", "--raw", "--bgr"], PIXELS[..., ::-1] - [104, 117, 123]),
    ],
)
def test_scaling(fed, options, expected):
    assert_allclose(fed("float[H, W, 3]", *options), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("declared", "options", "message"),
    [
        ("float[H, W, 3]", ["--mean", "1,2"], "2 numbers"),
        ("float[H, W, 3]", ["--std", "0"], "--std cannot be 0"),
        ("float[H, W, 3]", ["--imagenet", "--mean", "1"], "excludes"),
        ("uint8[H, W, 3]", ["--mean", "1"], "states no scale"),
        ("float[1, 16, 8, 8]", [], "not a picture"),
    ],
)
def test_unfit_options(tmp_path, declared, options, message):
    PHOTO.save(tmp_path / "p.png")
    assert message in command_error("run", save(identity(declared), tmp_path / "m.onnx"), tmp_path / "p.png", *options)


@pytest.mark.parametrize("name", ["p.png", "p.jpg", "p.bmp"])
def test_a_truncated_picture_is_refused(tmp_path, name):
    path = tmp_path / name
    PHOTO.save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert "cannot be decoded" in command_error("run", save(identity("float[H, W, 3]"), tmp_path / "m.onnx"), path)
