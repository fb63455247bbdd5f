"""Name the faces in a video so that the false-positive rate holds for each passer-by.

Looks at an unchanged face are pooled into one test, and the rate is divided among a track's tests,
so a stranger gains nothing by lingering. No name is carried over without evidence, so a trail that
strays onto someone else cannot name them.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from weakref import WeakKeyDictionary

from morf_dist.core.face import Face
from morf_dist.core.results import Result
from morf_dist.gallery.errors import UnknownPerson
from morf_dist.search.pooling import CANDIDATES, pooled
from morf_dist.search.probes import FoundFace
from morf_dist.search.protocol import Search
from morf_dist.search.tracking import Tracker, Trail

# Seconds between looks: at first, and at most.
_EAGER, _CALM = 0.2, 1.0
# A pool ends after this many looks, so that old ones cannot weigh on a person for ever.
_POOL_LOOKS = 8
# A face that changes in place may be the same stranger in other light, so it goes on with the
# schedule. But from no later than this test, or nobody could be named after a long slide show.
_MOST_INHERITED = 4


def share(tests: int) -> float:
    """The part of a track's rate for the test after so many others: 1/2, 1/4, 1/12, 1/24...

    The parts add up to 1.
    """
    return 1 / (2 * tests * (tests + 1)) if tests else 1 / 2


@dataclass
class _Track:
    number: int | None = None
    name: str | None = None
    due: float = 0
    doubted: bool = False
    looks: int = 0
    """Since the last one that gave a name."""
    tests: int = 0
    """Finished since then."""
    pool: list[Result] = field(default_factory=list)
    """The looks of the test that is under way."""

    def end_test(self) -> None:
        self.tests, self.pool = self.tests + 1, []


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
        result = self._identify(probe, track, changed)
        best = result.candidates[0].subject if result.candidates else None
        if result.subject or changed or best is None or best != track.name:
            return result
        # To keep a name is to test one person, which takes less evidence than to pick one of many.
        track.end_test()
        with suppress(UnknownPerson):
            kept = self._search.verify(best, probe, fpir=self._fpir * share(track.tests))
            if kept.subject:
                return replace(result, subject=kept.subject, threshold=kept.threshold)
        track.end_test()
        return result

    def _identify(self, probe: FoundFace, track: _Track, changed: bool) -> Result:
        if track.pool and (changed or len(track.pool) == _POOL_LOOKS):
            track.end_test()
        if changed:
            track.tests = min(track.tests, _MOST_INHERITED)
        # The average is tested anew at each look, which a stricter first look pays for.
        rate = self._fpir * share(track.tests) / (1 if track.pool else 2)
        top_k = max(self._top_k, CANDIDATES)
        [[look]] = self._search.identify_batch([probe], top_k=top_k, fpir=rate)
        result = pooled(look, track.pool)
        track.pool.append(look)
        track.looks += 1
        return replace(result, candidates=result.candidates[: self._top_k])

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
            track.looks, track.tests, track.pool = 0, 0, []
        pause = _CALM if name else min(_EAGER * (1 + track.looks // 3), _CALM)
        # Less a little, or rounding would put off every other look by a frame.
        track.due = time + pause - 1e-3
        return not track.doubted
