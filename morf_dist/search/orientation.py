"""Which way up a video is, when no tag says so."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from morf_dist.faces.alignment import find_turn

if TYPE_CHECKING:
    from morf_dist.inputs.frames import Frame

# Seconds between the frames that are tested: while they show nobody, and while they are turned.
_EMPTY, _TURNED = 0.5, 2.0
# So many upright frames in a row settle it.
_SETTLED = 3


def with_turns(frames: Iterable["Frame"], smallest: int | None) -> Iterator[tuple["Frame", int]]:
    """Each frame with the quarter turns that set it upright, which only a few are tested for.

    Only upright is final. Else a face on its side in an empty scene would hide all who come later.
    """
    turn, upright, due = 0, 0, 0.0
    for frame in frames:
        if upright < _SETTLED and frame.time >= due:
            found = find_turn([frame.pixels()], smallest=smallest)
            if found is not None:
                turn, upright = found, 0 if found else upright + 1
            due = frame.time + (_TURNED if found else _EMPTY)
        yield frame, turn
