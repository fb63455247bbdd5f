"""Identify everything in a stream of photos and videos."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice
from numbers import Integral
from typing import TYPE_CHECKING, Any

from morf_dist.core.errors import UsageError
from morf_dist.core.results import Result
from morf_dist.inputs.sources import Entry
from morf_dist.inputs.video import Video
from morf_dist.search.probes import Probe
from morf_dist.search.protocol import Options, Search
from morf_dist.search.video import identify_video

if TYPE_CHECKING:
    from morf_dist.search.annotation.annotator import Annotator


def identify_stream(
    search: Search,
    stream: Iterable[Probe | Video],
    options: Options,
    annotator: "Annotator | None" = None,
) -> Generator[Result]:
    """Results in the order of `stream`, each as soon as it is ready."""
    smallest = options.min_face
    if not (smallest is None or (isinstance(smallest, Integral) and smallest >= 1)):
        raise UsageError(f"min-face is a whole number of pixels from 1 up, not {smallest!r}")
    search.identify_batch([], top_k=options.top_k, fpir=options.fpir, align=options.align)

    def results() -> Generator[Result]:
        items: Iterable[Any] = stream
        for are_videos, run in groupby(items, lambda item: isinstance(item, Video)):
            if are_videos:
                for video in run:
                    yield from with_columns(
                        video, identify_video(search, video, options, annotator)
                    )
            else:
                yield from _identify_photos(search, run, options, annotator)

    return results()


def with_columns(probe: Probe | Video, results: Iterable[Result]) -> Iterator[Result]:
    """`results` with the other cells of the probe's row, if it came from a table."""
    columns = getattr(probe, "columns", None)
    for result in results:
        yield replace(result, columns=dict(columns)) if columns else result


def _identify_photos(
    search: Search, probes: Iterable[Probe], options: Options, annotator: "Annotator | None"
) -> Iterator[Result]:
    unanswered: deque[Probe] = deque()

    def noted() -> Iterator[Probe]:
        for probe in probes:
            unanswered.append(probe)
            yield probe

    results = search.identify(noted(), **options._asdict())
    for first in results:
        others = (first.faces or 1) - 1 if options.all_faces else 0
        probe, answer = unanswered.popleft(), [first, *islice(results, others)]
        if annotator and isinstance(probe, Entry):
            annotator.photo(probe, answer)
        yield from with_columns(probe, answer)
