"""The report's plots, as SVG."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from morf_dist.evaluation.findings import ALL, Run

MOST_LINES = 10

_STYLE: Any = {
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "text.parse_math": False,
}
_AXES = {
    "cmc": ("CMC", "Rank", "Identified, %"),
    "roc": ("ROC", "False acceptances, %", "False rejections, %"),
    "open-set": ("Open set", "Strangers named, %", "Identified and named, %"),
}


def curve_plots(runs: Sequence[Run]) -> Iterator[bytes]:
    """The three curves side by side, for as many runs at a time as can be told apart."""
    for group in _groups(runs, lambda run: run.recipe.matcher, _without_lights):
        with _figure(11, 3.7) as (figure, svg):
            for axes, (name, (title, across, up)) in zip(
                figure.subplots(1, 3), _AXES.items(), strict=True
            ):
                drawn = [run.curves[name] for run in group]
                lines = [
                    axes.plot(
                        x * (1 if name == "cmc" else 100), 100 * y, marker="." * (len(x) < 9)
                    )[0]
                    for x, y in drawn
                ]
                axes.set(title=title, xlabel=across, ylabel=up)
                if any(len(curve.x) for curve in drawn):
                    _logarithmic(axes, 2 if name == "cmc" else 10)
            figure.legend(lines, [run.label for run in group], loc="outside lower center", ncols=4)
        yield svg.getvalue()


def lights_plot(runs: Sequence[Run]) -> bytes | None:
    """Rank-1 by the number of relit images, if that varies."""
    series = _grouped([run for run in runs if run.lights], _without_lights)
    if all(len(group) < 2 for group in series.values()):
        return None
    with _figure(7.5, 3.7) as (figure, svg):
        axes = figure.subplots()
        for group in series.values():
            points = sorted((run.lights, 100 * run.rates[ALL].rank1) for run in group)
            axes.plot(*zip(*points, strict=True), marker="o")
        plain = [run for run in runs if not run.lights]
        for run in plain:
            axes.axhline(100 * run.rates[ALL].rank1, color="grey", linestyle="--")
        axes.set(xlabel="Relit images", ylabel="Rank-1, %")
        _logarithmic(axes, 2)
        labels = [*series, *(run.label for run in plain)]
        figure.legend(axes.lines, labels, loc="outside right center")
    return svg.getvalue()


@contextmanager
def _figure(width: float, height: float) -> Iterator[tuple[Figure, io.BytesIO]]:
    with rc_context(_STYLE):
        figure, svg = Figure((width, height)), io.BytesIO()
        yield figure, svg
        figure.savefig(svg, format="svg", metadata={"Date": None})


def _logarithmic(axes: Any, base: int) -> None:
    axes.set_xscale("log", base=base)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def _without_lights(run: Run) -> str:
    return ", ".join(part for part in run.label.split(", ") if not part[0].isdigit())


def _groups(runs: Sequence[Run], *keys: Callable[[Run], str]) -> list[Sequence[Run]]:
    """Split by one key after another, until each group is small enough."""
    if len(runs) <= MOST_LINES or not keys:
        return [runs[at : at + MOST_LINES] for at in range(0, len(runs), MOST_LINES)]
    return [each for part in _grouped(runs, keys[0]).values() for each in _groups(part, *keys[1:])]


def _grouped(runs: Sequence[Run], key: Callable[[Run], str]) -> dict[str, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups
