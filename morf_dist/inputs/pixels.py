"""From a picture in any mode, depth and orientation to upright 8-bit grey or RGB.

A picture is converted a strip at a time, so that no step needs a second copy of it.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from math import prod

import numpy as np
from PIL import ExifTags, Image

from morf_dist.core.arrays import Array
from morf_dist.core.errors import MorfError

_STRIP_PIXELS = 1 << 20
# The strips of a larger picture wait on disk until the decoder has freed its own copy.
_MOST_PIXELS_TWICE = 100_000_000

# For each EXIF orientation, the view of an upright picture in which its pixels are stored.
_AS_STORED: dict[object, Callable[[Array], Array]] = {
    2: lambda upright: upright[:, ::-1],
    3: lambda upright: upright[::-1, ::-1],
    4: lambda upright: upright[::-1],
    5: lambda upright: upright.swapaxes(0, 1),
    6: lambda upright: upright.swapaxes(0, 1)[::-1],
    7: lambda upright: upright.swapaxes(0, 1)[::-1, ::-1],
    8: lambda upright: upright.swapaxes(0, 1)[:, ::-1],
}


def pixels_of(image: Image.Image, release: Callable[[], object] = lambda: None) -> Array:
    """(H, W) grey or (H, W, 3) RGB, uint8. `release` is called when `image` has been read."""
    image.load()
    width, height = image.size

    def pieces() -> Iterator[Image.Image]:
        return (image.crop((0, rows.start, width, rows.stop)) for rows in _rows(height, width))

    def strips() -> Iterator[Array]:
        if image.mode.startswith(("I", "F")):
            white = _white(map(np.asarray, pieces()))
            yield from (_scaled(np.asarray(piece), white) for piece in pieces())
        else:
            yield from map(_flattened, pieces())
        release()

    grey = image.mode in ("1", "L", "LA") or image.mode.startswith(("I", "F"))
    shape = (height, width) if grey else (height, width, 3)
    return assembled(strips(), shape, _orientation(image))


def strips_of(pixels: Array) -> Iterator[Array]:
    return (pixels[rows] for rows in _rows(*pixels.shape[:2]))


def assembled(strips: Iterable[Array], shape: tuple[int, ...], orientation: object = 1) -> Array:
    """The upright picture, from its strips and its shape as they are stored."""
    height, width = shape[:2]
    with ExitStack() as stack:
        if height * width > _MOST_PIXELS_TWICE:
            strips = _by_way_of_disk(strips, shape, stack)
        sideways = orientation in (5, 6, 7, 8)
        upright = np.empty((width, height, *shape[2:]) if sideways else shape, np.uint8)
        stored = _AS_STORED[orientation](upright) if orientation in _AS_STORED else upright
        for strip, rows in zip(strips, _rows(height, width), strict=True):
            stored[rows] = strip
    return upright


def eight_bits(pixels: Array) -> Array:
    """An array of numbers in any usual range, as uint8."""
    if pixels.dtype == np.uint8:
        return pixels
    white = _white(strips_of(pixels))
    return assembled((_scaled(strip, white) for strip in strips_of(pixels)), pixels.shape)


def _rows(height: int, width: int) -> list[slice]:
    step = max(1, _STRIP_PIXELS // max(1, width))
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


def _by_way_of_disk(
    strips: Iterable[Array], shape: tuple[int, ...], stack: ExitStack
) -> Iterator[Array]:
    """Writes all the strips at once, and reads each back when it is asked for."""
    try:
        file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 (the stack closes it)
        file.writelines(strip.tobytes() for strip in strips)
        file.seek(0)
    except OSError as error:
        raise MorfError(f"cannot keep a large image in TMPDIR: {error.strerror}") from error
    shapes = ((rows.stop - rows.start, *shape[1:]) for rows in _rows(*shape[:2]))
    return (np.frombuffer(file.read(prod(each)), np.uint8).reshape(each) for each in shapes)


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # Damaged EXIF data fails in many ways, and costs no pixel.
        return None


def _flattened(piece: Image.Image) -> Array:
    mode = "L" if piece.mode in ("1", "L", "LA") else "RGB"
    if piece.has_transparency_data:
        piece = Image.alpha_composite(Image.new("RGBA", piece.size, "white"), piece.convert("RGBA"))
    return np.asarray(piece if piece.mode == mode else piece.convert(mode))


def _white(strips: Iterable[Array]) -> float:
    """The smallest usual range that holds the values: 12-bit frames come in 16-bit files."""
    peak, slack = 0.0, 1.0
    for strip in strips:
        peak = max(peak, float(_finite(strip).max()))
        # Resampling leaves floats a little over their range.
        slack = 1.5 if strip.dtype.kind == "f" else 1
    return next((full for full in (1, 255, 4095, 65535) if peak <= full * slack), peak)


def _scaled(strip: Array, white: float) -> Array:
    return (_finite(strip) * (255 / white)).clip(0, 255).round().astype(np.uint8)


def _finite(strip: Array) -> Array:
    return np.nan_to_num(strip.astype(np.float32), copy=False, posinf=0, neginf=0)
