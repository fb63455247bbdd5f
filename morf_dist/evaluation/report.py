"""An experiment's report: one HTML file that needs no other."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence
from importlib import resources
from importlib.metadata import version

from jinja2 import Environment, StrictUndefined

from morf_dist.core.arrays import Array
from morf_dist.core.results import Reject
from morf_dist.evaluation.config import DEFAULT_MODEL
from morf_dist.evaluation.exhibits import Relit
from morf_dist.evaluation.findings import ALL, Run, relighting
from morf_dist.evaluation.metrics import FPIR, RESAMPLES, Rates
from morf_dist.evaluation.plots import curve_plots, lights_plot
from morf_dist.evaluation.protocol import Experiment, Fold, TrainingPlan
from morf_dist.inputs.decoding import encode

MOST_REJECTS_SHOWN = 100


def report(experiment: Experiment, runs: Sequence[Run], rejects: Sequence[Reject]) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        percent=lambda share: f"{100 * share:.1f}",
        count="{:,}".format,
        jpeg=_jpeg,
        svg=lambda data: _address("image/svg+xml", data),
    )
    page = (resources.files("morf_dist") / "evaluation/report.html").read_text(encoding="utf-8")
    enrolled = {shot.subject for shot in experiment.gallery}
    return environment.from_string(page).render(
        title=experiment.config.title or experiment.name,
        note=experiment.config.note,
        people=len(enrolled),
        photos=len(experiment.gallery),
        probes=len(experiment.probes),
        strangers=sum(shot.subject not in enrolled for shot in experiment.probes),
        models=_models(experiment, runs),
        runs=runs,
        ALL=ALL,
        overview=_overview(runs),
        lights_plot=lights_plot(runs),
        curve_plots=list(curve_plots(runs)),
        relit=_relit(runs),
        rejects=rejects,
        most_rejects=MOST_REJECTS_SHOWN,
        fpir=FPIR,
        resamples=RESAMPLES,
        version=version("morf_dist"),
    )


def _models(experiment: Experiment, runs: Sequence[Run]) -> dict[str, list[str]]:
    """The runs of each way of getting a model."""
    models = defaultdict(list)
    for run in runs:
        models[_origin(experiment.runs[run.recipe])].append(run.label)
    return models


def _origin(folds: Sequence[Fold]) -> str:
    model = folds[0].model
    if not isinstance(model, TrainingPlan):
        given = "The packaged model" if model == DEFAULT_MODEL else f"The model {model}"
        return given if model else "Nothing learned"
    people = len({shot.subject for shot in model.lit})
    textures = f" and {len(model.textures):,} texture photos" * bool(model.textures)
    lead = f"{len(folds)} folds, the first" if len(folds) > 1 else "One model,"
    return f"{lead} trained on {people:,} people under known lights{textures}"


def _overview(runs: Sequence[Run]) -> tuple[list[str], dict[str, dict[str, Rates]]] | None:
    """Columns, and each relighter's row, if the runs fill at least half of such a table."""
    rows: dict[str, dict[str, Rates]] = defaultdict(dict)
    for run in runs:
        name = relighting(run.recipe)
        rows[name][run.label.removeprefix(f"{name} + ")] = run.rates[ALL]
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    is_grid = len(rows) > 1 and len(columns) > 1 and 2 * len(runs) >= len(rows) * len(columns)
    return (columns, rows) if is_grid else None


def _relit(runs: Sequence[Run]) -> list[dict[str, Relit]]:
    """For each person shown, what each relighter made of them."""
    people: dict[object, dict[str, Relit]] = defaultdict(dict)
    for run in runs:
        for sample in run.relit:
            people[sample.subject, run.recipe.align, *sample.lights][run.recipe.relight] = sample
    return list(people.values())


def _jpeg(crop: Array) -> str:
    return _address("image/jpeg", encode(crop, "JPEG"))


def _address(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"
