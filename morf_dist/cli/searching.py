"""The commands that search a gallery: identify, verify and calibrate."""

from contextlib import nullcontext
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Exit, Option

from morf_dist.cli import options
from morf_dist.cli.reporting import SOME_REJECTED, progress, refuse_to_overwrite, rejections, show
from morf_dist.cli.results import result_writer, shown_as_table
from morf_dist.core.results import Reject


def identify(
    gallery: options.Gallery,
    source: options.Source,
    top_k: Annotated[int, Option(metavar="K", min=1, help="Candidates in each result.")] = 5,
    fpir: options.Fpir = 0.01,
    all_faces: Annotated[
        bool, Option("--all-faces", help="A result for each face, not only the main one.")
    ] = False,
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
    from morf_dist.api.inputs import entries, reported
    from morf_dist.api.searching import open_gallery

    refuse_to_overwrite(out, source, rejects)
    probes, size = entries(source, labelled=False)
    table = shown_as_table(out)
    with (
        rejections(rejects, source, quiet=table) as reject,
        open_gallery(
            gallery,
            matcher=matcher,
            exhaustive=exhaustive,
            shards=shards,
            cluster=cluster,
            size=size,
        ) as opened,
        nullcontext() if table else progress("Identifying") as report,
    ):
        results = opened.identify(probes, top_k=top_k, fpir=fpir, align=align, all_faces=all_faces)
        with result_writer(out) as write:
            for result in reported(results, None if all_faces else size, report):
                write(result)
                if result.error:
                    reject(Reject(result.probe, result.error))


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


def calibrate(
    gallery: options.Gallery,
    source: options.Source,
    align: options.Align = None,
    matcher: options.Matcher = None,
    rejects: options.Rejects = None,
    shards: options.Shards = None,
    cluster: options.Cluster = "auto",
    config: options.Config = None,
) -> None:
    """Refit the thresholds on labelled probes from your own cameras."""
    from morf_dist.api import searching

    with rejections(rejects, source) as reject:
        with progress("Calibrating") as report:
            summary = searching.calibrate(
                gallery,
                source,
                align=align,
                matcher=matcher,
                shards=shards,
                cluster=cluster,
                progress=report,
            )
        for each in summary.rejects:
            reject(each)
        show({name: value for name, value in asdict(summary).items() if name != "rejects"})
