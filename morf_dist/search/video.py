"""Identify everything in a stream of photos and videos."""

import os
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import TYPE_CHECKING, Any

from morf_dist.core.errors import Rejected
from morf_dist.core.face import Face
from morf_dist.core.results import Result
from morf_dist.core.settings import Align
from morf_dist.execution.executor import in_order
from morf_dist.faces.alignment import find_faces
from morf_dist.inputs.video import Video
from morf_dist.search.passers_by import PassersBy
from morf_dist.search.probes import Probe
from morf_dist.search.protocol import Search

if TYPE_CHECKING:
    from morf_dist.inputs.frames import Frame

_MOST_THREADS = 8


def identify_stream(
    search: Search,
    stream: Iterable[Probe | Video],
    *,
    top_k: int,
    fpir: float,
    align: Align | None,
    all_faces: bool,
) -> Generator[Result]:
    """Results in the order of `stream`, each as soon as it is ready."""
    search.identify_batch([], top_k=top_k, fpir=fpir, align=align)

    def results() -> Generator[Result]:
        items: Iterable[Any] = stream
        for are_videos, run in groupby(items, lambda item: isinstance(item, Video)):
            if are_videos:
                for video in run:
                    # However the gallery's photos were aligned, faces move about in a video.
                    yield from _identify_video(search, video, top_k, fpir, align or "auto")
            else:
                yield from search.identify(
                    run, top_k=top_k, fpir=fpir, align=align, all_faces=all_faces
                )

    return results()


def _identify_video(
    search: Search, video: Video, top_k: int, fpir: float, align: Align
) -> Iterator[Result]:
    from morf_dist.inputs.playback import played

    def find(frame: "Frame") -> tuple[list[Face], int, float]:
        return find_faces(frame.pixels(), align), frame.number, frame.time

    def frames(source: Iterator["Frame"]) -> Iterator["Frame"]:
        """Holds back a fault until the frames before it have had their results."""
        try:
            yield from source
        except Rejected as error:
            faults.append(error)

    faults: list[Rejected] = []
    seen_anyone = False
    workers = min(os.cpu_count() or 1, _MOST_THREADS)
    askers = ThreadPoolExecutor(_MOST_THREADS)
    people = PassersBy(search, askers, video.name, top_k, fpir)
    try:
        with played(video) as playback, ThreadPoolExecutor(workers) as finders:
            futures = (finders.submit(find, frame) for frame in frames(playback.frames))
            # Reading ahead of a live source would only delay its results.
            for found in in_order(futures, 1 if playback.live else 2 * workers):
                seen_anyone = seen_anyone or bool(found[0])
                yield from people.see(*found)
    except Rejected as error:
        faults.append(error)
    finally:
        # A question to a busy service must not hold up Ctrl-C.
        askers.shutdown(wait=False, cancel_futures=True)
    if not (seen_anyone or faults):
        yield Result(video.name, error="no face found in any frame")
    yield from (Result(video.name, error=str(fault)) for fault in faults)
