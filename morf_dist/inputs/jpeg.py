"""Where a JPEG's picture ends, in a file that lacks the marker for that."""

import re
from itertools import product

END = b"\xff\xd9"

_MARKER = re.compile(rb"\xff+([^\xff])")
_AFTER_SCAN = re.compile(rb"\xff[^\x00\xd0-\xd7]|\xff?\Z")
_SCAN, _PROGRESSIVE_FRAME = b"\xda", b"\xc2"
# A progressive JPEG has several scans, and tables between them.
_BETWEEN_SCANS = (b"\xc4", b"\xdb", b"\xdd", _SCAN)


def unmarked_end(data: bytes, *, progressive: bool) -> int | None:
    """The offset after the last scan; None if the end is marked, or if scans are missing."""
    at, end = 2, None
    missing: set[tuple[int, int]] = set()
    while marker := _MARKER.match(data, at):
        if marker[1] == END[1:]:
            return None
        if end and not (progressive and marker[1] in _BETWEEN_SCANS):
            break
        at = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        if at > len(data):
            return None
        header = data[marker.end() + 2 : at]
        if marker[1] == _PROGRESSIVE_FRAME:
            missing = set(product(header[6::3], range(64)))
        if marker[1] == _SCAN and (after := _AFTER_SCAN.search(data, at)):
            at = end = after.start()
            missing -= _finished_by(header)
    return None if missing else end


def _finished_by(scan: bytes) -> set[tuple[int, int]]:
    """The channels and coefficients whose last bit the scan with this header holds."""
    if len(scan) < 6 or scan[-1] & 0x0F:
        return set()
    return set(product(scan[1:-3:2], range(scan[-3], scan[-2] + 1)))
