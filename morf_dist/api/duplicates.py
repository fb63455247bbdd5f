"""Finding the people whom a gallery holds under several names."""

import math
from collections.abc import Sequence
from contextlib import closing

from morf_dist.api.duplicates_report import review_page
from morf_dist.api.inputs import Progress
from morf_dist.api.records import check_format, record_file
from morf_dist.core.errors import UsageError
from morf_dist.core.storage import Location, write_bytes
from morf_dist.execution.connect import connect
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.formats import suffix
from morf_dist.inputs.overwriting import check_outputs
from morf_dist.search.duplicates import check_request, find_duplicates
from morf_dist.search.layout import MOST_SHARDS
from morf_dist.search.pool import Pool
from morf_dist.search.similar_pairs import BLOCK_PHOTOS, Pair, work_in_photos


def duplicates(
    gallery: Location,
    *,
    false_pairs: float | None = None,
    out: Location | None = None,
    shards: int | None = None,
    cluster: str = "auto",
    progress: Progress | None = None,
) -> list[Pair]:
    """The pairs of names that seem one person, best first.

    About `false_pairs` of them are strangers: by default 10, and fewer in a small gallery.
    `out` gets them too, as a page that shows each pair side by side (.html) or as records.
    """
    opened = Gallery.open(gallery)
    check_request(opened, false_pairs)
    if out is not None:
        _check_output(str(out), opened)
    photos = sum(info.photos for info in opened.snapshot().segments.values())
    with connect(cluster, work_in_photos(photos**2 / 2), read=gallery) as executor:
        # One job keeps one replica busy, so the cores go to shards.
        useful = min(executor.cores, math.ceil(photos / BLOCK_PHOTOS), MOST_SHARDS) or None
        shards = useful if shards is None else shards
        pool = Pool(opened, executor, opened.recipe.matcher, True, False, shards)
        with closing(pool):
            pairs = find_duplicates(opened, pool, false_pairs, progress or (lambda *_: None))
    if out is not None:
        _write(out, opened, pairs)
    return pairs


def _check_output(out: str, gallery: Gallery) -> None:
    check_outputs([out], [], [gallery.location])
    try:
        if suffix(out) != "html":
            check_format(out)
    except UsageError as error:
        raise UsageError(f"{error}, .html") from None


def _write(out: Location, gallery: Gallery, pairs: Sequence[Pair]) -> None:
    if suffix(str(out)) == "html":
        write_bytes(out, review_page(gallery, pairs).encode())
        return
    with record_file(out, Pair) as write:
        for pair in pairs:
            write(pair)
