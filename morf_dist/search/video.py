"""Identify everyone who passes by in a video."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import TYPE_CHECKING

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.face import Face
from morf_dist.core.results import Result
from morf_dist.execution.executor import in_order
from morf_dist.faces.alignment import find_faces
from morf_dist.inputs.video import Video
from morf_dist.search.orientation import with_turns
from morf_dist.search.passers_by import PassersBy
from morf_dist.search.protocol import Options, Search

if TYPE_CHECKING:
    from morf_dist.inputs.frames import Frame
    from morf_dist.search.annotation.annotator import Annotator

_MOST_THREADS = 8


def identify_video(
    search: Search, video: Video, options: Options, annotator: "Annotator | None"
) -> Iterator[Result]:
    """A result for each look at a face, and then one for each fault of the video."""
    from morf_dist.inputs.playback import played

    # However the gallery's photos were aligned, faces move about in a video.
    align = options.align or "auto"

    def find(frame: "Frame", turn: int) -> tuple[list[Face], int, float, Array | None]:
        pixels = frame.pixels()
        faces = find_faces(pixels, align, smallest=options.min_face, turn=turn)
        return faces, frame.number, frame.time, pixels if annotator else None

    def frames(source: Iterator["Frame"]) -> Iterator[tuple["Frame", int]]:
        """Holds back a fault until the frames before it have had their results."""
        try:
            if align == "none":
                yield from ((frame, 0) for frame in source)
            else:
                yield from with_turns(source, options.min_face)
        except Rejected as error:
            faults.append(error)

    faults: list[Rejected] = []
    seen_anyone = False
    workers = min(os.cpu_count() or 1, _MOST_THREADS)
    askers = ThreadPoolExecutor(_MOST_THREADS)
    people = PassersBy(search, askers, video.name, options.top_k, options.fpir)
    try:
        with (
            played(video) as playback,
            ThreadPoolExecutor(workers) as finders,
            annotator.video(video) if annotator else nullcontext() as record,
        ):
            futures = (finders.submit(find, *each) for each in frames(playback.frames))
            # Reading ahead of a live source would only delay its results.
            for faces, number, time, pixels in in_order(
                futures, 1 if playback.live else 2 * workers
            ):
                seen_anyone = seen_anyone or bool(faces)
                results = people.see(faces, number, time)
                if record and pixels is not None:
                    boxes = [face.box for face in faces]
                    record(pixels, list(zip(boxes, people.names_in_view, strict=True)), time)
                yield from results
    except Rejected as error:
        faults.append(error)
    finally:
        # A question to a busy service must not hold up Ctrl-C.
        askers.shutdown(wait=False, cancel_futures=True)
    yield from (Result(video.name, error=str(fault)) for fault in faults)
    if not (seen_anyone or faults):
        yield Result(video.name, error="no face found in any frame")
