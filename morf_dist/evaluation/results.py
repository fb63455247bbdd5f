"""Each run's trials, pooled over the folds and measured; and their Parquet files."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from morf_dist.core.arrays import Array
from morf_dist.core.settings import Recipe
from morf_dist.core.storage import write_bytes
from morf_dist.evaluation.examples import MISTAKES_SHOWN, Mistake, RelitExample
from morf_dist.evaluation.metrics import Curve, Rate, Rates, curves, rates
from morf_dist.evaluation.protocol import Experiment
from morf_dist.evaluation.selection import Samples
from morf_dist.evaluation.trials import FoldResult
from morf_dist.relighting.relighter import relighter_class


class Group(NamedTuple):
    """Some of the probes: a subset, or those with one value in the column `by`."""

    name: str
    by: str | None = None


ALL = Group("all")
BLANK = "(blank)"
_RATES = ("rank1", "open_set", "named", "strangers_named")
_POINTS = pa.schema(
    {"run": pa.string(), "curve": pa.string(), "x": pa.float64(), "y": pa.float64()}
)


@dataclass(frozen=True)
class Run:
    label: str
    recipe: Recipe
    trials: pa.Table
    enrolled: int
    """How many people got into the gallery; of several folds, the fewest."""
    rates: dict[Group, Rates]
    curves: dict[str, Curve]
    relit: list[RelitExample]
    mistakes: list[Mistake]

    def rates_by(self, column: str) -> dict[str, Rates]:
        return {group.name: rates for group, rates in self.rates.items() if group.by == column}

    @property
    def lights(self) -> int:
        return 0 if self.recipe.relight == "none" else self.recipe.lights

    @property
    def settings(self) -> dict[str, object]:
        settings = {"run": self.label, **asdict(self.recipe), "lights": self.lights}
        return {name: value for name, value in settings.items() if name != "images"}


def measure_runs(
    experiment: Experiment, outcomes: Mapping[Recipe, Sequence[FoldResult]]
) -> list[Run]:
    runs = []
    for recipe, parts in outcomes.items():
        folds = zip(experiment.runs[recipe], parts, strict=True)
        trials = pa.concat_tables(_labelled(experiment, fold.probes, part) for fold, part in folds)
        mistakes = sorted((m for part in parts for m in part.mistakes), key=lambda m: -m.margin)
        runs.append(
            Run(
                _label(recipe, list(outcomes)),
                recipe,
                trials,
                min(len(part.enrolled) for part in parts),
                rates(trials, _groups(experiment, trials)),
                curves(trials),
                [example for part in parts for example in part.relit],
                mistakes[:MISTAKES_SHOWN],
            )
        )
    return runs


def summary(runs: Sequence[Run]) -> list[dict[str, object]]:
    """A row for each run and group."""
    return [
        {
            **run.settings,
            "subset": f"{by}={name}" if by else name,
            "by": by,
            "group": name if by else None,
            **_flat(values),
        }
        for run in runs
        for (name, by), values in run.rates.items()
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
        "summary": _summary_table(runs),
        "curves": pa.Table.from_pylist(points, _POINTS),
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


def _labelled(experiment: Experiment, probes: Samples, result: FoldResult) -> pa.Table:
    """A fold's trials, with what the experiment knows of each probe."""
    listed = {sample.subject for sample in experiment.gallery}
    enrolled = np.array([probe.subject in result.enrolled for probe in probes])
    searched = pc.is_null(result.trials["error"]).to_numpy()
    columns = {
        "subset": pa.array(map(experiment.subset, probes), pa.string()),
        "mated": pa.array([probe.subject in listed for probe in probes]),
        "enrolled": pa.array(enrolled),
        "impostors": pa.array((len(result.enrolled) - enrolled) * searched),
    }
    for by in experiment.by:
        columns[f"by_{by}"] = pa.array([probe.cells.get(by) or BLANK for probe in probes])
    trials = result.trials
    for name, column in columns.items():
        trials = trials.append_column(name, column)
    return trials


def _groups(experiment: Experiment, trials: pa.Table) -> dict[Group, Array]:
    """The rows of each subset, then of all the probes, then of each value of each `by` column."""
    subsets = _rows_by_value(trials["subset"])
    pooled = {
        name: [row for member in set(members) for row in subsets.get(member, ())]
        for name, members in experiment.config.pooled.items()
    }
    groups = {
        Group(f"subset {name}" if name == ALL.name else name): rows
        for name, rows in (subsets | pooled).items()
    }
    groups[ALL] = list(range(len(trials)))
    for by in experiment.by:
        for name, rows in _rows_by_value(trials[f"by_{by}"]).items():
            groups[Group(name, by)] = rows
    return {group: np.array(rows) for group, rows in groups.items() if rows}


def _rows_by_value(column: pa.ChunkedArray) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, value in enumerate(column.to_pylist()):
        if value:
            rows[value].append(row)
    return {value: rows[value] for value in sorted(rows, key=_natural_order)}


def _flat(values: Rates) -> dict[str, object]:
    """The counts, then each rate as NAME, NAME_low and NAME_high."""
    row: dict[str, object] = {k: count for k, count in vars(values).items() if k not in _RATES}
    for name in _RATES:
        rate: Rate | None = getattr(values, name)
        row[name], row[f"{name}_low"], row[f"{name}_high"] = rate or (None, None, None)
    return row


def _summary_table(runs: Sequence[Run]) -> pa.Table:
    """A column that holds only nulls keeps its type, so that experiments' tables can be joined."""
    table = pa.Table.from_pylist(summary(runs))
    schema = [
        column.with_type(pa.float64() if column.name.startswith(_RATES) else pa.string())
        if pa.types.is_null(column.type)
        else column
        for column in table.schema
    ]
    return table.cast(pa.schema(schema))


def _natural_order(name: str) -> str:
    """Puts 2 before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name)
