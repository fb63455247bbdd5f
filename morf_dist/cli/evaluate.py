"""`morf evaluate`: experiments and their reports."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from morf_dist.cli import options
from morf_dist.cli.reporting import plain, progress, refuse_to_overwrite, rejections, say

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
    rejects: options.Rejects = None,
    cluster: options.Cluster = "auto",
) -> None:
    """Run experiments, and write their tables and reports.

    Models and runs that several configs share are computed once.
    """
    from morf_dist.evaluation import experiments

    refuse_to_overwrite(rejects, *configs)
    with rejections(rejects, None) as reject:
        with progress("Evaluating") as report:
            done = experiments.evaluate(
                *configs,
                out=out,
                data=data,
                model=model,
                relight=relight or (),
                matcher=matcher or (),
                cluster=cluster,
                progress=report,
            )
        for each in dict.fromkeys(each for evaluation in done for each in evaluation.rejects):
            reject(each)
        for evaluation in done:
            _show(evaluation)
            say(f"Wrote {evaluation.report}.")


def _show(evaluation: "Evaluation") -> None:
    """Each run's rates over all probes on a terminal, and every row as JSON otherwise."""
    if not sys.stdout.isatty():
        for row in evaluation.summary:
            print(json.dumps({"experiment": evaluation.name, **row}, ensure_ascii=False))
        return
    rows = [row for row in evaluation.summary if row["subset"] == "all"]
    width = max(len(evaluation.name), *(len(row["run"]) for row in rows))
    print(plain(f"{evaluation.name:{width}}   rank-1  open set"))
    for row in rows:
        print(plain(f"{row['run']:{width}}  {row['rank1']:7.2%}  {row['open_set']:8.2%}"))
