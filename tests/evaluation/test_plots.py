"""Whatever the curves, every line shows and every axis can be read."""

from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure

from morf_dist.evaluation import plots
from morf_dist.evaluation.metrics import Curve, Rate
from morf_dist.evaluation.results import ALL


@pytest.fixture
def figures(monkeypatch):
    """The figures that are saved."""
    saved, save = [], Figure.savefig

    def recording(figure, *args, **options):
        saved.append(figure)
        save(figure, *args, **options)

    monkeypatch.setattr(Figure, "savefig", recording)
    return saved


def run(label, lights=0, x=(0.5,), y=1.0):
    x = np.array(x)
    curves = {name: Curve(x, np.full(len(x), y)) for name in ("roc", "open-set")}
    curves["cmc"] = Curve(np.arange(1.0, len(x) + 1), np.full(len(x), y))
    rates = {ALL: SimpleNamespace(rank1=Rate(y, 0, 1))}
    return SimpleNamespace(label=label, lights=lights, curves=curves, rates=rates)


@pytest.mark.parametrize(("x", "y"), [([0.5], 1), ([0.34, 0.4, 0.45], 0), ([1e-4, 0.1, 1], 1)])
def test_equal_curves_all_show_on_numbered_axes_within_100(figures, x, y):
    list(plots.curve_plots([run(label, x=x, y=y) for label in "abc"]))
    for axes in figures[0].axes:
        assert len({line.get_marker() for line in axes.lines}) == 3
        widths = [line.get_linewidth() for line in axes.lines]
        assert widths[0] > widths[1] > widths[2]
        (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
        assert 0 <= bottom < top <= 100
        assert right <= 100
        assert sum(left <= tick <= right for tick in axes.get_xticks()) >= 2


def test_baselines_differ_in_colour_and_line(figures):
    plots.lights_plot([run("a"), run("b"), run("c, 1 light", 1), run("c, 4 lights", 4)])
    _, first, second = figures[0].axes[0].lines
    assert first.get_color() != second.get_color()
    assert first._unscaled_dash_pattern != second._unscaled_dash_pattern
