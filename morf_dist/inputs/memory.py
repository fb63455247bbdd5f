"""How much memory an image takes to decode, told from its header."""

import struct
from typing import Any, NamedTuple

from PIL import ExifTags, Image

from morf_dist.core.errors import Rejected

MAX_PIXELS = 250_000_000
# With the rest of the program, that stays under 1.5 GB.
MAX_DECODER_BYTES = 1_200_000_000
MAX_SIDE = 1_000_000

# Peak bytes for each pixel. These decoders hold whole copies of the picture beside Pillow's.
_WEBP = _AVIF = _ANIMATED_PNG = _PYTHON_DECODER = _OTHER_HEIC = 17
_PHONE_HEIC = 5.5
_JPEG_2000_CHANNEL = 6.5

_Tag = ExifTags.Base


class Need(NamedTuple):
    width: int
    height: int
    bytes_per_pixel: float
    kind: str

    @property
    def pixels(self) -> int:
        return self.width * self.height

    @property
    def bytes(self) -> int:
        return int(self.pixels * self.bytes_per_pixel)

    def check(self) -> None:
        if self.pixels > MAX_PIXELS:
            raise too_many_pixels()
        if max(self.width, self.height) > MAX_SIDE:
            raise Rejected(f"the image is over the limit of {MAX_SIDE:,} pixels a side")
        if self.bytes > MAX_DECODER_BYTES:
            limit = int(MAX_DECODER_BYTES / self.bytes_per_pixel / 10**6)
            raise Rejected(
                f"the image is over the limit of {limit} megapixels for {self.kind}; "
                "shrink it, or save it as PNG or plain JPEG"
            )


def too_many_pixels() -> Rejected:
    return Rejected(f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels")


def need_before_opening(data: bytes) -> Need | None:
    """For WebP and animated PNG, whose canvases Pillow makes as soon as it opens them."""
    if len(data) < 32:
        return None
    if data.startswith(b"\x89PNG") and _is_animated(data):
        width, height = struct.unpack_from(">II", data, 16)
        return Need(width, height, _ANIMATED_PNG, "an animated PNG")
    if data[8:16] == b"WEBPVP8X":
        width, height = (int.from_bytes(data[at : at + 3], "little") + 1 for at in (24, 27))
    elif data[8:16] == b"WEBPVP8L":
        bits = int.from_bytes(data[21:25], "little")
        width, height = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    elif data[8:16] == b"WEBPVP8 ":
        width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
    else:
        return None
    return Need(width, height, _WEBP, "WebP")


def need_of(image: Any) -> Need:
    """For a Pillow image that is open but not loaded."""
    return Need(image.width, image.height, *_cost(image))


def _is_animated(png: bytes) -> bool:
    at = 8
    while (chunk := png[at + 4 : at + 8]) not in (b"acTL", b"IDAT", b""):
        at += 12 + int.from_bytes(png[at : at + 4])
    return chunk == b"acTL"


def _cost(image: Any) -> tuple[float, str]:
    channels = len(image.getbands())
    stored = 1 if image.mode in ("1", "L", "P") else 2 if image.mode.startswith("I;16") else 4
    if image.format == "AVIF":
        return _AVIF, "AVIF"
    if image.format == "JPEG2000":
        return _JPEG_2000_CHANNEL * channels, "such a JPEG 2000"
    if image.format == "HEIF":
        usual = (image.mode, image.info["bit_depth"], image.info.get("chroma")) == ("RGB", 8, 420)
        return _PHONE_HEIC if usual else _OTHER_HEIC, "such a HEIC"
    if image.format == "TIFF":
        return _tiff_cost(image, stored), "such a TIFF"
    if image.info.get("progressive"):
        # Every coefficient is kept until the last scan.
        samples = [across * down for _, across, down, _ in image.layer]
        return stored + 2 * sum(samples) / max(1, *samples), "a progressive JPEG"
    if any(tile.codec_name in Image.DECODERS for tile in image.tile):
        return _PYTHON_DECODER, f"such a {image.format}"
    return stored, image.format


def _tiff_cost(image: Any, stored: int) -> float:
    """libtiff unpacks a whole strip or tile at a time, and Pillow turns a TIFF as it loads."""
    tags = image.tag_v2
    turned = image.getexif().get(_Tag.Orientation, 1) != 1
    rows = min(tags.get(_Tag.RowsPerStrip, MAX_SIDE), tags[_Tag.ImageLength])
    piece = tags.get(_Tag.TileLength, rows) * tags.get(_Tag.TileWidth, tags[_Tag.ImageWidth])
    unpacked = (
        max(stored, sum(tags.get(_Tag.BitsPerSample, ())) / 8) if image.use_load_libtiff else 0
    )
    return float(stored + max(stored * turned, unpacked * piece / (image.width * image.height)))
