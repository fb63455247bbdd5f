import io
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from morf_dist.core.errors import Rejected
from morf_dist.inputs import decoding
from morf_dist.inputs.decoding import decode, encode, pixel_count

pillow_heif.register_heif_opener()
pytestmark = pytest.mark.filterwarnings("ignore:::PIL.Image", "ignore:::PIL.TiffImagePlugin")

COLOUR = cv2.resize(np.random.default_rng(0).integers(30, 226, (4, 3, 3), np.uint8), (96, 128))
GREY = COLOUR[..., 0].copy()
LOSSY = {"JPEG": {"quality": 98}, "HEIF": {"quality": 95}, "AVIF": {"quality": 95}}
EXACT = {"PNG": {}, "PPM": {}, "TIFF": {}, "BMP": {}, "WEBP": {"lossless": True}, "JPEG2000": {}}

# How a camera stores an upright picture under each EXIF orientation.
AS_STORED = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


def saved(image, format, **options):
    file = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file, format, **(LOSSY | EXACT).get(format, {}), **options)
    return file.getvalue()


def turned(pixels, orientation, format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(AS_STORED[orientation](pixels), format, exif=exif.tobytes())


def assert_twin(data, clean, format):
    pixels = decode(data)
    assert (pixels.dtype, pixels.shape) == (np.uint8, clean.shape)
    assert np.abs(pixels.astype(int) - clean).mean() <= (2 if format in LOSSY else 0)


@pytest.mark.parametrize("format", [*LOSSY, *EXACT])
def test_each_format(format):
    assert_twin(saved(COLOUR, format), COLOUR, format)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", AS_STORED)
def test_each_orientation(format, orientation):
    assert_twin(turned(COLOUR, orientation, format), COLOUR, format)


@pytest.mark.parametrize("orientation", AS_STORED)
def test_each_orientation_of_a_grey_tiff(orientation):
    assert_twin(turned(GREY, orientation, "TIFF"), GREY, "TIFF")


@pytest.mark.parametrize(
    ("mode", "format"),
    [("RGBA", "PNG"), ("RGBA", "WEBP"), ("RGBA", "TIFF"), ("CMYK", "JPEG"), ("CMYK", "TIFF")],
)
def test_colour_modes(mode, format):
    assert_twin(saved(Image.fromarray(COLOUR).convert(mode), format), COLOUR, format)


@pytest.mark.parametrize("format", ["PNG", "GIF", "BMP", "TIFF"])
def test_palettes(format):
    image = Image.fromarray(COLOUR).quantize()
    assert_twin(saved(image, format), np.asarray(image.convert("RGB")), format)


@pytest.mark.parametrize(
    ("image", "format"),
    [
        (GREY, "PPM"),
        (GREY, "JPEG"),
        (Image.fromarray(GREY).convert("LA"), "PNG"),
        *[(GREY.astype(np.uint16) * 257, format) for format in ("PNG", "TIFF", "PPM")],
        ((GREY.astype(np.uint16) * 257).astype(">u2"), "TIFF"),
        (np.round(GREY * (4095 / 255)).astype(np.uint16), "PNG"),
        (GREY.astype(np.float32) / 255, "TIFF"),
    ],
)
def test_grey_at_each_depth(image, format):
    assert_twin(saved(image, format), GREY, format)


@pytest.mark.parametrize("extension", [".png", ".tiff", ".ppm"])
def test_sixteen_bit_colour(extension):
    _, data = cv2.imencode(extension, COLOUR[..., ::-1].astype(np.uint16) * 257)
    assert_twin(data.tobytes(), COLOUR, "PNG")


def test_what_is_transparent_is_white_whatever_lies_under_it():
    pixels = np.dstack([COLOUR, np.full_like(GREY, 255)])
    pixels[:10, :, 3] = 0
    decoded = decode(saved(pixels, "PNG"))
    assert (decoded[:10] == 255).all()
    assert (decoded[10:] == COLOUR[10:]).all()


@pytest.mark.parametrize("format", ["MPO", "TIFF", "PNG"])
def test_the_first_of_several_frames(format):
    data = saved(COLOUR, format, save_all=True, append_images=[Image.fromarray(255 - COLOUR)])
    assert_twin(data, COLOUR, "JPEG")


def test_damaged_exif_does_not_cost_the_photo():
    for format in ("JPEG", "PNG", "WEBP"):
        for exif in (b"not a TIFF header", b"II*\0\x08", b"II*\0\x08\0\0\0\x05\0\x12"):
            assert_twin(saved(COLOUR, format, exif=b"Exif\0\0" + exif), COLOUR, format)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("tail", [b"", b"\0\0\0\x18ftypmp42" + b"\x07\xff\xc8" * 99])
def test_a_jpeg_needs_no_end_marker(options, tail):
    data = saved(COLOUR, "JPEG", **options)
    assert (decode(data[:-2] + tail) == decode(data)).all()


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lacks_more_than_its_end_marker_is_rejected(options):
    data = saved(COLOUR, "JPEG", **options)
    for end in [*range(20, len(data) - 16, 37), data.rindex(b"\xff\xc4")]:
        with pytest.raises(Rejected, match="truncated or damaged"):
            decode(data[:end])


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("clean", [COLOUR, GREY])
def test_a_tiff_of_floats(clean, kind):
    stored = clean[..., ::-1] if clean.ndim == 3 else clean
    data = cv2.imencode(".tif", (stored / 255).astype(kind))[1].tobytes()
    assert_twin(data, clean, "TIFF")
    assert pixel_count(data) == GREY.size


@pytest.mark.parametrize("orientation", AS_STORED)
def test_a_tiff_of_floats_is_turned_upright(orientation):
    assert_twin(turned(GREY.astype(np.float32), orientation, "TIFF"), GREY, "TIFF")


@pytest.mark.parametrize("format", ["PNG", "HEIF"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_strips_that_wait_on_disk_give_the_same_picture(monkeypatch, format, orientation):
    data = turned(COLOUR, orientation, format)
    whole = decode(data)
    monkeypatch.setattr("morf_dist.inputs.pixels._STRIP_PIXELS", 1000)
    monkeypatch.setattr("morf_dist.inputs.pixels._MOST_PIXELS_TWICE", 0)
    assert (decode(data) == whole).all()


@pytest.mark.parametrize("format", [*LOSSY, *EXACT, "GIF"])
def test_pixels_are_counted_from_the_header(format):
    assert pixel_count(saved(COLOUR, format)) == GREY.size
    assert pixel_count(saved(COLOUR, format)[:9]) == 0


@pytest.mark.parametrize("format", [*LOSSY, *EXACT, "GIF"])
def test_a_truncated_image_is_rejected(format):
    data = saved(COLOUR, format)
    with pytest.raises(Rejected, match="truncated or damaged"):
        decode(data[: len(data) * 2 // 3])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not a JPEG"),
        (b"%!PS-Adobe-3.0", "not a JPEG"),
        (b"\xff\x0a" + bytes(30), "JPEG XL files are not read"),
        (b"\0\0\0\x18ftypmp42" + bytes(30), "it is a video"),
    ],
)
def test_other_files_are_rejected(data, cause):
    with pytest.raises(Rejected, match=cause):
        decode(data)


@pytest.mark.parametrize("side", [16_000, 100_000])
def test_the_pixel_limit_is_checked_before_decoding(side):
    data = saved(GREY, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(Rejected, match="250 megapixels"):
        decode(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def test_a_200_megapixel_phone_photo_is_within_the_limit():
    assert decode(saved(Image.new("1", (16320, 12240)), "PPM")).shape == (12240, 16320)


def test_the_size_limit():
    with pytest.raises(Rejected, match="1 GiB"):
        decode(bytes(decoding.MAX_BYTES + 1))


@given(st.sampled_from(["JPEG", *EXACT, "GIF"]), st.integers(0, 200), st.binary(max_size=1))
def test_any_damage_gives_pixels_or_a_rejection(format, place, noise):
    data = saved(COLOUR[:16, :16], format)
    try:
        pixels = decode(data[:place] + noise + data[place + 1 :])
    except Rejected as error:
        assert str(error)
    else:
        assert pixels.dtype == np.uint8


@pytest.mark.parametrize("pixels", [COLOUR, COLOUR / 255, COLOUR.astype(np.int64)])
def test_arrays_of_any_usual_range(pixels):
    assert (decode(encode(pixels)) == COLOUR).all()


@pytest.mark.parametrize("shape", [(5,), (3, 8, 8), (0, 4), (2, 8, 8, 3)])
def test_an_array_that_is_no_image_is_rejected(shape):
    with pytest.raises(Rejected, match="shape"):
        encode(np.zeros(shape, np.uint8))
