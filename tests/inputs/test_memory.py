"""Huge images, each decoded in a process of its own."""

import struct
import subprocess
import sys
import zlib

import pytest
from PIL import Image

from morf_dist.core.errors import Rejected
from morf_dist.inputs import memory
from morf_dist.inputs.decoding import decode
from tests.inputs.test_decoding import COLOUR, GREY, saved, turned

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

DECODE = """
import re, resource, sys
from morf_dist.inputs.decoding import decode, pixel_count

def status(name):
    return 1024 * int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1])

data = open(sys.argv[1], "rb").read()
pixel_count(data)
if len(sys.argv) > 2:
    resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + int(sys.argv[2]),) * 2)
try:
    print(decode(data).shape, status("VmHWM"), sep="\\n")
except Exception as error:
    print(type(error).__name__, error, sep="\\n")
"""


def decoded_apart(tmp_path, data, *headroom):
    (tmp_path / "image").write_bytes(data)
    command = [sys.executable, "-c", DECODE, tmp_path / "image", *map(str, headroom)]
    return subprocess.check_output(command, text=True, timeout=200).splitlines()


def palette_png(width, height):
    """Of one half-transparent colour."""
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 1, 3, 0, 0, 0),
        b"PLTE": b"\x10\x80\xf0",
        b"tRNS": b"\x80",
        b"IDAT": zlib.compress(bytes((1 + (width + 7) // 8) * height), 1),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in chunks.items()
    )


def test_the_largest_palette_png_takes_little_more_than_its_pixels(tmp_path):
    shape, peak = decoded_apart(tmp_path, palette_png(15_800, 15_800))
    assert shape == "(15800, 15800, 3)"
    assert int(peak) < 1.1e9


@pytest.mark.parametrize(
    ("format", "options"), [("PNG", {}), ("JPEG", {"progressive": True}), ("WEBP", {"method": 0})]
)
def test_a_lack_of_memory_is_no_fault_of_the_photo(tmp_path, format, options):
    data = saved(Image.new("RGB", (3000, 3000)), format, **options)
    kind, message = decoded_apart(tmp_path, data, 45_000_000)
    assert (kind, message) == ("MorfError", "out of memory for an image of 3000 x 3000 pixels")


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (saved(COLOUR, "WEBP"), "WebP"),
        (saved(COLOUR, "AVIF"), "AVIF"),
        (saved(COLOUR, "JPEG2000"), "JPEG 2000"),
        (saved(COLOUR, "JPEG", progressive=True), "progressive JPEG"),
        (saved(COLOUR, "PNG", save_all=True, append_images=[Image.fromarray(~COLOUR)]), "animated"),
        (turned(COLOUR, 6, "TIFF"), "TIFF"),
        (saved(COLOUR, "TIFF", compression="tiff_lzw"), "TIFF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_decoder_that_needs_more_memory_has_a_lower_limit(monkeypatch, data, kind):
    monkeypatch.setattr(memory, "MAX_DECODER_BYTES", 5 * GREY.size)
    assert decode(saved(COLOUR, "JPEG")).shape == COLOUR.shape
    with pytest.raises(Rejected, match=f"megapixels for .*{kind}"):
        decode(data)


def test_a_thread_of_an_image_is_refused():
    with pytest.raises(Rejected, match="pixels a side"):
        decode(palette_png(1, 2_000_000))


def test_looking_for_faces_in_the_largest_image_stays_within_the_bound(tmp_path):
    (tmp_path / "image").write_bytes(palette_png(15_780, 15_780))
    program = """
import re, sys
from morf_dist.faces.alignment import find_faces
from morf_dist.inputs.decoding import decode

find_faces(decode(open(sys.argv[1], "rb").read()), "auto")
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""
    command = [sys.executable, "-c", program, tmp_path / "image"]
    assert 1024 * int(subprocess.check_output(command, timeout=200)) < 1.5e9
