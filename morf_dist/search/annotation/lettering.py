"""Text in any script as pixels, in the fonts of this machine.

Matplotlib's FreeType and Raqm join the letters, order right-to-left text, and change fonts
within a line.
"""

import logging
import warnings
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from unicodedata import category

import numpy as np
from matplotlib import font_manager, get_data_path
from matplotlib.ft2font import FT2Font, LoadFlags

from morf_dist.core.arrays import Array

_USUAL_FONT = str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))

_log = logging.getLogger(__name__)


@lru_cache(256)
def lettering(text: str, size: int) -> Array:
    """The ink of one line of `text` with letters of `size` pixels, (height, width) uint8."""
    font = font_manager.get_font(_fonts_for(text))
    font.set_size(size, 72)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        font.set_text(text, flags=LoadFlags.NO_HINTING)
    font.draw_glyphs_to_bitmap()
    return np.array(font.get_image())


@lru_cache(4096)
def _fonts_for(text: str) -> list[str]:
    """Few fonts that have all the letters between them, since letters join only within a font."""
    # Joiners and marks of direction have no shape.
    letters = np.unique([ord(each) for each in text if category(each) != "Cf"])
    missing = np.setdiff1d(letters, _letters_of(_USUAL_FONT))
    chosen = []
    while len(missing):
        offers = {path: np.isin(missing, _letters_of(path)).sum() for path in _installed()}
        if not any(offers.values()):
            _log.warning(
                "No installed font has %s in the name %r, so boxes stand in. Install one that "
                "does, such as Debian's fonts-noto-core or fonts-noto-cjk.",
                ", ".join(f"U+{letter:04X}" for letter in missing),
                text,
            )
            break
        chosen.append(max(offers, key=offers.__getitem__))
        missing = np.setdiff1d(missing, _letters_of(chosen[-1]))
    return [*chosen, _USUAL_FONT]


@cache
def _installed() -> list[str]:
    """The fonts that can be drawn at any size, plain and sans-serif ones first."""
    ranks = {}
    for path in font_manager.findSystemFonts():
        with suppress(OSError, RuntimeError):
            font = FT2Font(path)
            # A last-resort font claims every letter, and draws only boxes.
            if font.scalable and "lastresort" not in font.family_name.lower().replace(" ", ""):
                plain = font.style_name in ("Regular", "Book")
                ranks[path] = (not plain, "Sans" not in font.family_name, len(path), path)
    return sorted(ranks, key=ranks.__getitem__)


@cache
def _letters_of(path: str) -> Array:
    return np.fromiter(FT2Font(path).get_charmap(), np.int32)
