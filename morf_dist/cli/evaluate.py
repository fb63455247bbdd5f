"""`morf evaluate`: experiments and their reports."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from morf_dist.cli import network_options, options
from morf_dist.cli.reporting import plain, progress, rejections, say

if TYPE_CHECKING:
    from morf_dist.evaluation.experiments import Evaluation

_INSTEAD = "A built-in name or module:Class, in place of the configs' own. May be repeated."


def evaluate(
    configs: Annotated[
        list[str],
        Argument(metavar="CONFIG...", help="A TOML file, or a table with subject, path and role."),
    ],
    out: Annotated[
        str, Option(metavar="DIR", help="Gets a folder for each config, named after it.")
    ] = "results",
    data: Annotated[
        str | None,
        Option(metavar="DIR", envvar="MORF_FACES", help="What {data} means in a config."),
    ] = None,
    model: Annotated[
        str | None,
        Option(metavar="FILE", help="A model, or `default`, in place of any training or folds."),
    ] = None,
    relight: Annotated[list[str] | None, Option(metavar="NAME", help=_INSTEAD)] = None,
    matcher: Annotated[list[str] | None, Option(metavar="NAME", help=_INSTEAD)] = None,
    network: network_options.Network = None,
    channels: network_options.Channels = None,
    pixels: network_options.Pixels = None,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="Report rates for each value of this column. May be repeated."
        ),
    ] = None,
    rejects: options.Rejects = None,
    cluster: options.Cluster = "auto",
) -> None:
    """Run experiments, and write their tables and reports.

    Models and runs that several configs share are computed once.
    """
    from morf_dist.evaluation import experiments

    with rejections(rejects) as reject:
        with progress("Evaluating") as report:
            done = experiments.evaluate(
                *configs,
                out=out,
                data=data,
                model=model,
                relight=relight or (),
                matcher=matcher or (),
                network=network,
                channels=channels,
                pixels=pixels,
                by=by or (),
                cluster=cluster,
                progress=report,
            )
        for each in dict.fromkeys(each for evaluation in done for each in evaluation.rejects):
            reject(each)
        for evaluation in done:
            _show(evaluation)
            if not any(row["probes"] for row in evaluation.summary):
                say(f"In {evaluation.name}, no probe has the name of anyone in the gallery.")
            say(f"Wrote {evaluation.report}.")


def _show(evaluation: "Evaluation") -> None:
    """On a terminal, each run's rates overall and by column. Otherwise, every row as JSON."""
    if not sys.stdout.isatty():
        for row in evaluation.summary:
            print(json.dumps({"experiment": evaluation.name, **row}, ensure_ascii=False))
        return
    rows = [row for row in evaluation.summary if row["subset"] == "all" or row["by"]]
    labels = [f"  {row['subset']}" if row["by"] else row["run"] for row in rows]
    width = max(map(len, [evaluation.name, *labels]))
    print(plain(f"{evaluation.name:{width}}   rank-1  open set     named  strangers named"))
    for label, row in zip(labels, rows, strict=True):
        rates = (row[name] for name in ("rank1", "open_set", "named", "strangers_named"))
        cells = "  ".join(f"{'-':>8}" if rate is None else f"{rate:8.2%}" for rate in rates)
        low, high = row["strangers_named_low"], row["strangers_named_high"]
        interval = "" if low is None else f" ({low:.2%} to {high:.2%})"
        print(plain(f"{label:{width}} {cells}{interval}"))
