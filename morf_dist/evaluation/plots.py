"""The report's plots, as SVG."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from morf_dist.core.arrays import Array
from morf_dist.evaluation.metrics import Curve
from morf_dist.evaluation.results import ALL, Run

MOST_LINES = 10

_MARKERS = "osD^vPX<>p"
_DASHES = ["-", (0, (4, 2)), (0, (1, 1.5)), (0, (6, 2, 1, 2)), (0, (2, 4))]
_MARKS, _MOST_TICKS = 4, 8
_ROUND_NUMBERS = np.outer(10.0 ** np.arange(-2, 5), (1, 2, 5)).ravel()

_STYLE: Any = {
    "axes.grid": True,
    "axes.titlepad": 12,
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
    measured = [run for run in runs if run.curves]
    for group in _groups(measured, lambda run: run.recipe.matcher, _without_lights):
        with _figure(11, 3.9) as (figure, svg):
            for axes, name in zip(figure.subplots(1, 3), _AXES, strict=True):
                _draw_curves(axes, name, [run.curves[name] for run in group])
            _legend(figure, axes, [run.label for run in group], "outside lower center", 4)
        yield svg.getvalue()


def lights_plot(runs: Sequence[Run]) -> bytes | None:
    """Rank-1 by the number of relit images, if that varies."""
    rank1 = {run.label: 100 * rate.value for run in runs if (rate := run.rates[ALL].rank1)}
    series = _grouped([run for run in runs if run.lights], _without_lights)
    if not rank1 or all(len(group) < 2 for group in series.values()):
        return None
    baselines = [run.label for run in runs if not run.lights]
    with _figure(8.5, 3.7) as (figure, svg):
        axes = figure.subplots()
        for at, group in enumerate(series.values()):
            points = sorted((run.lights, rank1[run.label]) for run in group)
            axes.plot(*zip(*points, strict=True), **_line_style(at, len(series)))
        for at, label in enumerate(baselines, len(series)):
            style = _line_style(at, len(series) + len(baselines))
            style["marker"] = "none"
            axes.axhline(rank1[label], **style)
        axes.set(xlabel="Relit images", ylabel="Rank-1, %")
        _set_axes(axes, [run.lights for run in runs if run.lights], 2.0 ** np.arange(11))
        _legend(figure, axes, [*series, *baselines], "outside right center", 1)
    return svg.getvalue()


def _draw_curves(axes: Any, name: str, curves: Sequence[Curve]) -> None:
    title, across, up = _AXES[name]
    axes.set(title=title, xlabel=across, ylabel=up)
    unit = 1 if name == "cmc" else 100
    for at, (x, y) in enumerate(curves):
        marked = _spaced_points(x, (at + 0.5) / len(curves))
        axes.plot(unit * x, 100 * y, markevery=marked, **_line_style(at, len(curves)))
    if len(drawn := unit * np.concatenate([curve.x for curve in curves])):
        _set_axes(axes, drawn, _ROUND_NUMBERS)
    else:
        axes.set_axis_off()
        axes.text(0.5, 0.5, "Too few comparisons to draw", ha="center", transform=axes.transAxes)


def _line_style(at: int, count: int) -> dict[str, Any]:
    """Later lines are thinner, dashed and have smaller marks, so equal ones beneath still show."""
    beneath = 1 - at / max(count - 1, 1) if count > 1 else 0
    return {
        "color": f"C{at}",
        "linestyle": _DASHES[at % len(_DASHES)],
        "linewidth": 1.3 + 1.5 * beneath,
        "marker": _MARKERS[at % len(_MARKERS)],
        "markersize": 4 + 6 * beneath,
        "markerfacecolor": "none",
        "clip_on": False,
    }


def _spaced_points(x: Array, phase: float) -> list[int]:
    """A few points, evenly along a logarithmic axis. Each `phase` in 0..1 gives others."""
    if len(x) <= 2 * _MARKS:
        return list(range(len(x)))
    wanted = x[0] * (x[-1] / x[0]) ** ((np.arange(_MARKS) + phase) / _MARKS)
    return np.unique(np.searchsorted(x, wanted)).tolist()


def _set_axes(axes: Any, x: Any, numbers: Array) -> None:
    """A logarithmic x with some of `numbers` as ticks, and a y that stays within 0 to 100%."""
    left, right = min(x), max(x)
    if left == right:
        left, right = (left, 2 * right) if right <= 50 else (left / 2, right)
    ticks = numbers[(numbers >= left) & (numbers <= right)]
    if len(ticks) > _MOST_TICKS:
        decades = ticks[np.isclose(np.log10(ticks), np.log10(ticks).round())]
        ticks = decades if len(decades) > 2 else ticks
    ticks = ticks if len(ticks) > 1 else np.array([left, right])
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    heights = np.concatenate([line.get_ydata() for line in axes.lines])
    margin = max(0.05 * np.ptp(heights), 1)
    bottom, top = max(heights.min() - margin, 0), min(heights.max() + margin, 100)
    axes.set(xlim=(left, right), ylim=(bottom, top))


def _legend(figure: Figure, axes: Any, labels: list[str], place: Any, columns: int) -> None:
    figure.legend(axes.lines, labels, loc=place, ncols=columns, handlelength=4)


@contextmanager
def _figure(width: float, height: float) -> Iterator[tuple[Figure, io.BytesIO]]:
    with rc_context(_STYLE):
        figure, svg = Figure((width, height)), io.BytesIO()
        yield figure, svg
        figure.savefig(svg, format="svg", metadata={"Date": None})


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
