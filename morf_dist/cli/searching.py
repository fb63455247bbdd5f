"""The commands that search a gallery: identify and verify."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from morf_dist.cli import options
from morf_dist.cli.reporting import SOME_REJECTED, progress, rejections
from morf_dist.cli.results import result_writer, shown_as_table
from morf_dist.core.errors import UsageError
from morf_dist.core.results import Reject

if TYPE_CHECKING:
    from morf_dist.api.inputs import Photos


def identify(
    gallery: Annotated[
        str | None, Argument(metavar="GALLERY", help="A folder or s3:// URL; none with --server.")
    ] = None,
    source: Annotated[
        str | None,
        Argument(
            metavar="SOURCE",
            help="A folder, image, table or video, on a disk or at an s3:// URL; - for paths on "
            "standard input; camera:N; or a stream's rtsp:// or http:// URL.",
        ),
    ] = None,
    top_k: Annotated[int, Option(metavar="K", min=1, help="Candidates in each result.")] = 5,
    fpir: options.Fpir = 0.01,
    all_faces: Annotated[
        bool, Option("--all-faces", help="A result for each face, not only the main one.")
    ] = False,
    min_face: Annotated[
        int | None,
        Option(
            metavar="PIXELS",
            min=1,
            help="Look for no face narrower than this, which is faster. [default: 30]",
        ),
    ] = None,
    annotate: Annotated[
        str | None,
        Option(metavar="DIR", help="Write each photo or video there, with boxes and names."),
    ] = None,
    watch: Annotated[
        bool, Option("--watch", help="Go on with each photo that arrives in the folder SOURCE.")
    ] = False,
    reconnect: Annotated[
        float,
        Option(metavar="SECONDS", min=0, help="How long to try for a lost camera or stream."),
    ] = 60,
    server: Annotated[
        str | None,
        Option(metavar="URL", help="Ask a running `morf serve`, with MORF_SEARCH_TOKEN."),
    ] = None,
    align: options.Align = None,
    matcher: options.Matcher = None,
    exhaustive: options.Exhaustive = False,
    out: options.Out = None,
    rejects: options.Rejects = None,
    shards: options.Shards = None,
    cluster: options.Cluster = "auto",
    config: options.Config = None,
) -> None:
    """Name the person in each probe, or say that they are unknown."""
    from morf_dist.api.inputs import is_live, reported
    from morf_dist.api.searching import open_gallery, open_server
    from morf_dist.search.annotation.annotator import Annotator

    if server:
        if source or matcher or exhaustive or shards or cluster != "auto":
            raise UsageError(
                "with --server, give only a SOURCE: the service has its own gallery, --matcher, "
                "--exhaustive, --shards and --cluster"
            )
        source = gallery
    if gallery is None or source is None:
        raise UsageError("give a GALLERY and a SOURCE, or a SOURCE and --server URL")
    annotator = None if annotate is None else Annotator(annotate, source, "" if server else gallery)
    table = shown_as_table(out)
    with (
        _probes(source, watch) as (probes, size),
        rejections(rejects, quiet=table) as reject,
        open_server(server)
        if server
        else open_gallery(
            gallery,
            matcher=matcher,
            exhaustive=exhaustive,
            shards=shards,
            cluster=cluster,
            size=size,
            photos=None if is_live(source) else source,
        ) as opened,
        nullcontext() if table else progress("Identifying") as report,
    ):
        results = opened.identify(
            probes,
            top_k=top_k,
            fpir=fpir,
            align=align,
            all_faces=all_faces,
            min_face=min_face,
            annotate=annotator,
            reconnect=reconnect,
        )
        with closing(results), result_writer(out) as write:
            # A video counts as one probe, and has any number of results.
            for result in reported(results, None if all_faces or size == 1 else size, report):
                write(result)
                if result.error:
                    reject(Reject(result.probe, result.error))


@contextmanager
def _probes(source: str, watch: bool) -> Iterator[tuple["Photos", int | None]]:
    """The probes, and their number if it is known."""
    from morf_dist.api.inputs import entries, is_live
    from morf_dist.inputs import arrivals

    if watch:
        with arrivals.watch(source) as photos:
            yield photos, None
    elif source == "-":
        yield arrivals.piped_paths(0)
    else:
        yield (source, 1) if is_live(source) else entries(source, labelled=False)


def verify(
    gallery: options.Gallery,
    subject: Annotated[str, Argument(metavar="SUBJECT", help="An enrolled person's name.")],
    image: Annotated[str, Argument(metavar="IMAGE")],
    fpir: options.Fpir = 0.01,
    align: options.Align = None,
    matcher: options.Matcher = None,
    out: options.Out = None,
    cluster: options.Cluster = "auto",
    config: options.Config = None,
) -> None:
    """Check a probe against one person. The result's subject is their name, or null."""
    from morf_dist.api import searching

    result = searching.verify(
        gallery, subject, image, fpir=fpir, align=align, matcher=matcher, cluster=cluster
    )
    with result_writer(out) as write:
        write(result)
    if result.error:
        raise Exit(SOME_REJECTED)
