"""Questions to a gallery: who is this, and is this that person?"""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

from morf_dist.api.inputs import (
    Name,
    Photo,
    Photos,
    entries,
    is_live,
    photos_and_videos,
)
from morf_dist.core.errors import UsageError
from morf_dist.core.results import Reject, Result
from morf_dist.core.settings import Align
from morf_dist.core.storage import Location
from morf_dist.execution.connect import connect
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.sources import given_name
from morf_dist.inputs.video import RECONNECT
from morf_dist.search.annotation.annotator import Annotator
from morf_dist.search.protocol import Options, Search
from morf_dist.search.searcher import Searcher
from morf_dist.search.stream import identify_stream

TOP_K = 5
FPIR = 0.01


class OpenGallery:
    """A gallery that is loaded once, for many questions."""

    def __init__(self, searcher: Search) -> None:
        self._searcher = searcher

    def identify(
        self,
        probes: Photos,
        *,
        top_k: int = TOP_K,
        fpir: float = FPIR,
        align: Align | None = None,
        all_faces: bool = False,
        min_face: int | None = None,
        annotate: Location | Annotator | None = None,
        reconnect: float = RECONNECT,
    ) -> Generator[Result]:
        """A result for each photo, and for each look at a face in a video, as each is ready.

        `probes` may be endless, or a camera or stream, which may stay away for `reconnect` seconds.
        Faces under `min_face` pixels wide are not looked for. The folder `annotate` gets a copy of
        each probe with boxes and names.
        """
        if not (annotate is None or isinstance(annotate, Annotator)):
            annotate = Annotator(annotate, probes)
        options = Options(top_k, fpir, align, all_faces, min_face)
        stream = photos_and_videos(probes, reconnect)
        return identify_stream(self._searcher, stream, options, annotate)

    def verify(
        self, subject: Name, probe: Photo, *, fpir: float = FPIR, align: Align | None = None
    ) -> Result:
        """A result whose `subject` is the name if the probe is that person, and else None."""
        stream, size = entries(probe, labelled=False)
        if size != 1:
            raise UsageError("verify takes one image; identify takes many")
        entry = next(stream)
        if isinstance(entry, Reject):
            return Result(entry.path, error=entry.reason)
        return self._searcher.verify(given_name(subject), entry, fpir=fpir, align=align)


@contextmanager
def open_gallery(
    gallery: Location,
    *,
    matcher: str | None = None,
    exhaustive: bool = False,
    shards: int | None = None,
    cluster: str = "auto",
    size: int | None = 1,
    photos: object = None,
) -> Iterator[OpenGallery]:
    """Loads a gallery for the length of a `with` block.

    `size` is how many probes will come, or None for very many; `cluster="auto"` goes by it.
    If `photos` is their SOURCE, every node of a cluster is first checked for access to it.
    """
    with open_searcher(
        gallery, cluster, size, photos, matcher=matcher, exhaustive=exhaustive, shards=shards
    ) as searcher:
        yield OpenGallery(searcher)


@contextmanager
def open_server(url: str) -> Iterator[OpenGallery]:
    """The gallery of a running `morf serve`. The token is MORF_SEARCH_TOKEN, or else MORF_TOKEN."""
    from morf_dist.api.remote import Remote

    with closing(Remote(url)) as remote:
        yield OpenGallery(remote)


def identify(
    gallery: Location,
    probes: Photos,
    *,
    top_k: int = TOP_K,
    fpir: float = FPIR,
    align: Align | None = None,
    all_faces: bool = False,
    min_face: int | None = None,
    annotate: Location | None = None,
    matcher: str | None = None,
    exhaustive: bool = False,
    shards: int | None = None,
    cluster: str = "auto",
) -> list[Result]:
    """A result for each probe, in order. A stranger is given a name at about the rate `fpir`."""
    if is_live(probes):
        raise UsageError("a camera or stream may never end; use open_gallery(...).identify")
    stream, size = entries(probes, labelled=False)
    annotator = None if annotate is None else Annotator(annotate, probes, gallery)
    with open_gallery(
        gallery,
        matcher=matcher,
        exhaustive=exhaustive,
        shards=shards,
        cluster=cluster,
        size=size,
        photos=probes,
    ) as opened:
        results = opened.identify(
            stream,
            top_k=top_k,
            fpir=fpir,
            align=align,
            all_faces=all_faces,
            min_face=min_face,
            annotate=annotator,
        )
        return list(results)


def verify(
    gallery: Location,
    subject: Name,
    probe: Photo,
    *,
    fpir: float = FPIR,
    align: Align | None = None,
    matcher: str | None = None,
    cluster: str = "auto",
) -> Result:
    """A result whose `subject` is the name if the probe is that person, and else None."""
    with open_searcher(
        gallery, cluster, 1, None, matcher=matcher, only=[given_name(subject)]
    ) as found:
        return OpenGallery(found).verify(subject, probe, fpir=fpir, align=align)


@contextmanager
def open_searcher(
    gallery: Location, cluster: str, size: int | None, photos: object, **options: Any
) -> Iterator[Searcher]:
    opened = Gallery.open(gallery)
    with (
        connect(cluster, size, photos=photos, read=gallery) as executor,
        Searcher(opened, executor, **options) as searcher,
    ):
        yield searcher
