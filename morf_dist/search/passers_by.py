"""Name the faces in a video so that the false-positive rate holds for each passer-by.

The rate is divided among a track's searches, so a stranger gains nothing by lingering. No
name is carried over without evidence, so a trail that strays onto someone else cannot name them.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from weakref import WeakKeyDictionary

from morf_dist.core.face import Face
from morf_dist.core.results import Result
from morf_dist.gallery.errors import UnknownPerson
from morf_dist.search.probes import FoundFace
from morf_dist.search.protocol import Search
from morf_dist.search.tracking import Tracker, Trail

# Seconds between looks: at first, and at most.
_EAGER, _CALM = 0.2, 1.0
# A face that changes in place may be the same stranger in other light, so it goes on with the
# schedule. But from no later than this question, or nobody could be named after a long slide show.
_MOST_INHERITED = 12


def share(asked: int) -> float:
    """The part of a track's rate for the question after `asked` others. The parts add up to 1."""
    return 3 / ((asked + 3) * (asked + 4))


@dataclass
class _Track:
    number: int | None = None
    name: str | None = None
    asked: int = 0
    """Questions since the last one that gave a name."""
    due: float = 0
    doubted: bool = False

    def next_share(self) -> float:
        self.asked += 1
        return share(self.asked - 1)


class PassersBy:
    """Takes the faces of one video, frame by frame."""

    def __init__(
        self, search: Search, threads: Executor, probe: str, top_k: int, fpir: float
    ) -> None:
        self._search, self._threads = search, threads
        self._probe, self._top_k, self._fpir = probe, top_k, fpir
        self._tracker = Tracker()
        self._tracks: WeakKeyDictionary[Trail, _Track] = WeakKeyDictionary()
        self._numbers = count(1)
        self.names_in_view: list[str | None] = []
        """For each face of the last frame, its track's name."""

    def see(self, faces: Sequence[Face], frame: int, time: float) -> list[Result]:
        """A result for each face that is new, has changed or is due for another look."""
        tracks, looks, results = [], [], []
        for face, trail in zip(faces, self._tracker.follow(faces, time), strict=True):
            track = self._tracks.setdefault(trail, _Track())
            tracks.append(track)
            if trail.changed or time >= track.due:
                answer = self._threads.submit(self._look, face, track, trail.changed)
                looks.append((track, trail.changed, answer))
        for track, changed, answer in looks:
            result = answer.result()
            if self._decide(track, changed, result.subject, time):
                results.append(
                    replace(result, frame=frame, time=round(time, 3), track=track.number)
                )
        self.names_in_view = [track.name for track in tracks]
        return results

    def _look(self, face: Face, track: _Track, changed: bool) -> Result:
        probe = FoundFace(self._probe, face)
        if changed:
            track.asked = min(track.asked, _MOST_INHERITED)
        rate = self._fpir * track.next_share()
        [[result]] = self._search.identify_batch([probe], top_k=self._top_k, fpir=rate)
        best = result.candidates[0].subject if result.candidates else None
        if result.subject or changed or best is None or best != track.name:
            return result
        # To keep a name is to test one person, which takes less evidence than to pick one of many.
        with suppress(UnknownPerson):
            kept = self._search.verify(best, probe, fpir=self._fpir * track.next_share())
            if kept.subject:
                return replace(result, subject=kept.subject, threshold=kept.threshold)
        return result

    def _decide(self, track: _Track, changed: bool, name: str | None, time: float) -> bool:
        """Updates the track with the outcome of a look, and says whether to report that look."""
        # One poor frame does not make a known person a stranger.
        track.doubted = bool(track.name and not name and not changed and not track.doubted)
        if not track.doubted:
            same_person = name == track.name if track.name else not changed
            if not (same_person and track.number):
                track.number = next(self._numbers)
            track.name = name
        if name:
            track.asked = 0
        pause = _CALM if name else min(_EAGER * (1 + track.asked // 3), _CALM)
        # Less a little, or rounding would put off every other look by a frame.
        track.due = time + pause - 1e-3
        return not track.doubted
