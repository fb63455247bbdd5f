"""The command that compares a gallery with itself."""

from typing import Annotated

from typer import Option

from morf_dist.cli import options
from morf_dist.cli.reporting import counted, plain, progress, say
from morf_dist.cli.results import shown_as_table


def duplicates(
    gallery: options.Gallery,
    false_pairs: Annotated[
        float | None,
        Option(
            metavar="N",
            help="About how many pairs of strangers to put up with; more finds more duplicates. "
            "[default: 10, fewer under 5,000 people]",
        ),
    ] = None,
    out: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Show each pair side by side in .html, or write .jsonl, .csv or .parquet.",
        ),
    ] = None,
    shards: options.Shards = None,
    cluster: options.Cluster = "auto",
    config: options.Config = None,
) -> None:
    """List the pairs of names that seem one person, the likeliest first."""
    from morf_dist.api.duplicates import duplicates as find
    from morf_dist.api.records import json_line

    with progress("Comparing") as report:
        pairs = find(
            gallery,
            false_pairs=false_pairs,
            out=out,
            shards=shards,
            cluster=cluster,
            progress=report,
        )
    if shown_as_table(out):
        for pair in pairs:
            print(plain(f"{pair.score:6.2f}  {pair.subject!r} and {pair.other!r}"))
    elif out is None:
        print(*map(json_line, pairs), sep="", end="")
    found = counted(len(pairs), "pair of names seems", "pairs of names seem")
    say(f"{found} to be one person" + (f"; see {out}." if out else "."))
