"""From the bytes of an image file to upright 8-bit pixels."""

import io
import warnings
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import Image, UnidentifiedImageError

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError, Rejected
from morf_dist.inputs import jpeg, tiff
from morf_dist.inputs.formats import format_by_content, not_read
from morf_dist.inputs.memory import MAX_PIXELS, Need, need_before_opening, need_of, too_many_pixels
from morf_dist.inputs.pixels import assembled, eight_bits, pixels_of, strips_of

MAX_BYTES = 1 << 30

# Pillow knows more, among them EPS, for which it would run Ghostscript.
_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "HEIF", "JPEG2000")


def decode(data: bytes) -> Array:
    """The image as a viewer shows it: (H, W) grey or (H, W, 3) RGB, uint8.

    Of several frames or pages, the first. Raises `Rejected` with the cause if the file is at
    fault, and another `MorfError` if the machine is.
    """
    need = _checked_need(data)
    try:
        return _decoded(data)
    except MorfError:
        raise
    except Exception as error:  # Each decoder has its own exceptions for damaged input.
        cause = None if isinstance(error, MemoryError) else str(error)
    # Several decoders report a lack of memory as damage. By now theirs has been freed.
    if cause is None or not _can_allocate(need.bytes):
        raise MorfError(f"out of memory for an image of {need.width} x {need.height} pixels")
    raise Rejected(f"the image is truncated or damaged: {cause}")


def decode_reduced(data: bytes, shortest: int) -> tuple[Array, float] | None:
    """A large JPEG at a fraction of its size, which is faster, and how many times smaller that is.

    No side is under `shortest` pixels. None for any other file, a damaged one included.
    """
    _formats()
    with suppress(Exception):  # `decode` explains what is wrong.
        image = Image.open(io.BytesIO(data), formats=["JPEG"])
        if min(image.size) >= 2 * shortest and _checked_need(data):
            width = image.width
            if draft := image.draft(None, (shortest, shortest)):
                return _whole(image), width / draft[1][2]
    return None


def pixel_count(data: bytes) -> int:
    """Width times height, from the header alone; 0 for what `decode` would refuse unread."""
    try:
        return _checked_need(data).pixels
    except Rejected:
        return 0


def check_size(size: int) -> None:
    """Rejects a file by its size in bytes, so that it need not be read."""
    if size == 0:
        raise Rejected("the file is empty")
    if size > MAX_BYTES:
        raise Rejected(f"the file is over the limit of {MAX_BYTES >> 30} GiB")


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
    Image.fromarray(eight_bits(pixels)).save(file, format, compress_level=1, quality=95)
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


def _open(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(data), formats=_formats())


def _checked_need(data: bytes) -> Need:
    check_size(len(data))
    _formats()
    try:
        need = need_before_opening(data) or tiff.float_need(data) or need_of(_open(data))
    except (Rejected, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise too_many_pixels() from error
    except Exception as error:  # Each decoder has its own exceptions for damaged input.
        raise Rejected(_unreadable(data, error)) from error
    need.check()
    return need


def _unreadable(data: bytes, error: Exception) -> str:
    format = format_by_content(data)
    if format is None:
        return "not a JPEG, PNG, PGM, TIFF, BMP, GIF, WebP, AVIF, HEIC or JPEG 2000 image"
    if format != "image":
        return not_read(format)
    cause = "its header is unreadable" if isinstance(error, UnidentifiedImageError) else error
    return f"the image is truncated or damaged, or a rare variant of its format: {cause}"


def _decoded(data: bytes) -> Array:
    if tiff.float_need(data):
        return pixels_of(Image.fromarray(tiff.float_pixels(data)))
    image = _open(data)
    if (image.format, image.mode) == ("HEIF", "RGB"):
        return assembled(_heic_strips(data), (image.height, image.width, 3))
    try:
        return _whole(image)
    except OSError:
        if image.format not in ("JPEG", "MPO"):
            raise
        progressive = bool(image.info.get("progressive"))
        image.close()
        if (end := jpeg.unmarked_end(data, progressive=progressive)) is None:
            raise
    return _unfinished_jpeg(data[:end], progressive)


def _whole(image: Image.Image) -> Array:
    return pixels_of(image, release=image.close)


def _heic_strips(data: bytes) -> Iterator[Array]:
    """Straight from the decoder: with Pillow's copy, a phone's largest photos would not fit."""
    import pi_heif

    file = pi_heif.open_heif(io.BytesIO(data))
    # The array is a view of memory that `file` frees.
    yield from map(np.copy, strips_of(np.asarray(file)))


def _unfinished_jpeg(scans: bytes, progressive: bool) -> Array:
    """The picture of a JPEG that lacks only its end marker. Raises if it lacks more."""
    if not progressive:
        # The decoder reads a few bytes ahead. Given the marker, it would make up what is missing.
        return _whole(_open(scans + bytes(8)))
    # This decoder waits for the marker. If a scan is cut, what follows it changes the picture.
    filled = zlib.crc32(_whole(_open(scans + b"\xa5\x3c" * 4096 + jpeg.END)).data)
    pixels = _whole(_open(scans + jpeg.END))
    if zlib.crc32(pixels.data) != filled:
        raise OSError("its last scan is cut short")
    return pixels


def _can_allocate(size: int) -> bool:
    with suppress(MemoryError):
        np.empty(size, np.uint8)
        return True
    return False
