"""An experiment's outcomes, pooled over its folds and measured; and its Parquet files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from morf_dist.core.arrays import Array
from morf_dist.core.settings import Recipe
from morf_dist.core.storage import write_bytes
from morf_dist.evaluation.exhibits import MISTAKES_SHOWN, Mistake, Relit
from morf_dist.evaluation.metrics import Curve, Rates, curves, rates
from morf_dist.evaluation.protocol import Experiment
from morf_dist.evaluation.trials import FoldResult
from morf_dist.relighting.relighter import relighter_class

ALL = "all"


@dataclass(frozen=True)
class Run:
    label: str
    recipe: Recipe
    trials: pa.Table
    rates: dict[str, Rates]
    curves: dict[str, Curve]
    relit: list[Relit]
    mistakes: list[Mistake]

    @property
    def lights(self) -> int:
        return 0 if self.recipe.relight == "none" else self.recipe.lights

    @property
    def settings(self) -> dict[str, object]:
        settings = {"run": self.label, **asdict(self.recipe), "lights": self.lights}
        return {name: value for name, value in settings.items() if name != "images"}


def measured(experiment: Experiment, outcomes: Mapping[Recipe, Sequence[FoldResult]]) -> list[Run]:
    enrolled = {shot.subject for shot in experiment.gallery}
    subset_of = {shot: experiment.subset(shot) for shot in experiment.probes}
    runs = []
    for recipe, parts in outcomes.items():
        shots = [shot for fold in experiment.runs[recipe] for shot in fold.probes]
        subsets = [subset_of[shot] for shot in shots]
        mated = np.array([shot.subject in enrolled for shot in shots])
        trials = pa.concat_tables(part.trials for part in parts)
        searched = pc.is_null(trials["error"]).to_numpy()
        for name, column in {
            "subset": pa.array(subsets, pa.string()),
            "mated": pa.array(mated),
            "impostors": pa.array((len(enrolled) - mated) * searched),
        }.items():
            trials = trials.append_column(name, column)
        mistakes = sorted((m for part in parts for m in part.mistakes), key=lambda m: -m.margin)
        runs.append(
            Run(
                _label(recipe, list(outcomes)),
                recipe,
                trials,
                rates(trials, _masks(subsets, experiment.config.pooled)),
                curves(trials),
                [sample for part in parts for sample in part.relit],
                mistakes[:MISTAKES_SHOWN],
            )
        )
    return runs


def summary(runs: Sequence[Run]) -> list[dict[str, object]]:
    """A row for each run and subset."""
    return [
        {**run.settings, "subset": subset, **asdict(values)}
        for run in runs
        for subset, values in run.rates.items()
    ]


def write_tables(folder: str, runs: Sequence[Run]) -> None:
    points = [
        {"run": run.label, "curve": name, "x": x, "y": y}
        for run in runs
        for name, curve in run.curves.items()
        for x, y in zip(curve.x.tolist(), curve.y.tolist(), strict=True)
    ]
    trials = (
        run.trials.add_column(0, "run", pa.repeat(run.label, len(run.trials))) for run in runs
    )
    for name, table in {
        "summary": pa.Table.from_pylist(summary(runs)),
        "curves": pa.Table.from_pylist(points),
        "trials": pa.concat_tables(trials),
    }.items():
        file = pa.BufferOutputStream()
        pq.write_table(table, file, compression="zstd")
        write_bytes(f"{folder}/{name}.parquet", file.getvalue().to_pybytes())


def relighting(recipe: Recipe) -> str:
    """The relighter's name, with its grid if that is not its own."""
    own = recipe.grid in (None, relighter_class(recipe.relight).default_grid)
    return recipe.relight if own else f"{recipe.relight} ({recipe.grid} grid)"


def _label(recipe: Recipe, recipes: Sequence[Recipe]) -> str:
    """Lights and alignment are named only if they differ between the runs."""
    parts = [f"{relighting(recipe)} + {recipe.matcher}"]
    if recipe.grid and len({other.lights for other in recipes if other.grid}) > 1:
        parts.append(f"{recipe.lights} light{'s' * (recipe.lights > 1)}")
    if len({other.align for other in recipes}) > 1:
        parts.append(f"align {recipe.align}")
    return ", ".join(parts)


def _masks(subsets: Sequence[str | None], pooled: Mapping[str, list[str]]) -> dict[str, Array]:
    names = sorted(set(filter(None, subsets)), key=_naturally)
    groups = {name: [name] for name in names} | dict(pooled)
    masks = {
        f"subset {name}" if name == ALL else name: np.array([s in members for s in subsets])
        for name, members in groups.items()
    }
    return masks | {ALL: np.ones(len(subsets), bool)}


def _naturally(name: str) -> str:
    """Puts 2 before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name)
