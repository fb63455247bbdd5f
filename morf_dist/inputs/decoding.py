"""From the bytes of an image file to upright 8-bit pixels."""

import io
import warnings
from functools import cache

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected

MAX_PIXELS = 250_000_000
MAX_BYTES = 1 << 30

# Pillow knows more, among them EPS, for which it would run Ghostscript.
_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "HEIF")

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TOO_MANY_PIXELS = f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels"


def decode(data: bytes) -> Array:
    """The image as a viewer shows it: (H, W) grey or (H, W, 3) RGB, uint8.

    Of several frames or pages, the first. Raises `Rejected` with the cause.
    """
    check_size(len(data))
    try:
        with Image.open(io.BytesIO(data), formats=_formats()) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Rejected(_TOO_MANY_PIXELS)
            image.load()
            return _pixels(_upright(image))
    except Rejected:
        raise
    except Image.DecompressionBombError as error:
        raise Rejected(_TOO_MANY_PIXELS) from error
    except UnidentifiedImageError as error:
        if looks_like_image(data):
            raise Rejected("the image is truncated or damaged: its header is unreadable") from error
        raise Rejected("not a JPEG, PNG, PGM, TIFF, BMP, GIF, WebP, AVIF or HEIC image") from error
    except Exception as error:  # Each decoder has its own exceptions for damaged input.
        raise Rejected(f"the image is truncated or damaged: {error}") from error


def pixel_count(data: bytes) -> int:
    """Width times height, from the header alone; 0 for what `decode` would refuse unread."""
    try:
        with Image.open(io.BytesIO(data), formats=_formats()) as image:
            pixels = image.width * image.height
    except Exception:  # Each decoder has its own exceptions for damaged input.
        return 0
    return pixels if pixels <= MAX_PIXELS else 0


def check_size(size: int) -> None:
    """Rejects a file by its size in bytes, so that it need not be read."""
    if size == 0:
        raise Rejected("the file is empty")
    if size > MAX_BYTES:
        raise Rejected(f"the file is over the limit of {MAX_BYTES >> 30} GiB")


def looks_like_image(start: bytes) -> bool:
    """Whether a file that starts with these bytes claims to be in a format that `decode` reads."""
    tests = (Image.OPEN[name][1] for name in _formats())
    return len(start) >= 16 and any(test and test(start[:16]) for test in tests)


def encode(pixels: Array, format: str = "PNG") -> bytes:
    """An image file of (H, W) grey, (H, W, 3) RGB or (H, W, 4) RGBA pixels."""
    pixels = np.asarray(pixels)
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    if not (shaped and pixels.size and pixels.dtype.kind in "uif"):
        raise Rejected(
            "an image is an array of numbers of shape (H, W), (H, W, 3) or (H, W, 4), "
            f"not {pixels.dtype} of shape {pixels.shape}"
        )
    file = io.BytesIO()
    Image.fromarray(_eight_bits(pixels)).save(file, format, compress_level=1, quality=95)
    return file.getvalue()


@cache
def _formats() -> tuple[str, ...]:
    import pi_heif

    Image.init()
    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    # Pillow's own limit is below what phones take, and its warnings name no file.
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    warnings.filterwarnings("ignore", module=r"PIL\.")
    return _FORMATS


def _upright(image: Image.Image) -> Image.Image:
    try:
        return image.transpose(_UPRIGHT[image.getexif()[ExifTags.Base.Orientation]])
    except (KeyError, SyntaxError, ValueError):  # No orientation, or damaged EXIF data.
        return image


def _pixels(image: Image.Image) -> Array:
    if image.mode.startswith(("I", "F")):
        return _eight_bits(np.asarray(image))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.array(image if image.mode == mode else image.convert(mode))


def _eight_bits(pixels: Array) -> Array:
    """Scaled by the smallest usual range that holds them: 12-bit frames come in 16-bit files."""
    if pixels.dtype == np.uint8:
        return pixels
    values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0)
    peak = float(values.max())
    # Resampling leaves floats a little over their range.
    slack = 1.5 if pixels.dtype.kind == "f" else 1
    white = next((full for full in (1, 255, 4095, 65535) if peak <= full * slack), peak)
    values *= 255 / white
    return values.clip(0, 255, out=values).round(out=values).astype(np.uint8)
