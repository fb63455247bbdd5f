"""An experiment's report: one HTML file that needs no other."""

import math
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib import resources
from importlib.metadata import version
from itertools import count, pairwise
from pathlib import PurePosixPath

import pyarrow.compute as pc
from jinja2 import Environment, StrictUndefined

from morf_dist.core.arrays import Array
from morf_dist.core.results import Reject
from morf_dist.evaluation.config import DEFAULT_MODEL
from morf_dist.evaluation.examples import RelitExample
from morf_dist.evaluation.metrics import FPIR, RESAMPLES, Rates, open_set_threshold
from morf_dist.evaluation.plots import curve_plots, lights_plot
from morf_dist.evaluation.protocol import Experiment, Fold, TrainingPlan
from morf_dist.evaluation.results import ALL, Group, Run, relighting
from morf_dist.inputs.decoding import encode
from morf_dist.matching.matcher import matcher_class

MOST_REJECTS_SHOWN = 100
# An open-set rate this far from the share that is rightly named gets an explanation.
_SURPRISING_GAP = 0.1


def report(experiment: Experiment, runs: Sequence[Run], rejects: Sequence[Reject]) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        percent=_percent,
        count="{:,}".format,
        counted=_counted,
        jpeg=_jpeg,
        svg=lambda data: _address("image/svg+xml", data),
    )
    page = (resources.files("morf_dist") / "evaluation/report.html").read_text(encoding="utf-8")
    enrolled = {sample.subject for sample in experiment.gallery}
    roles = defaultdict(lambda: "training", {sample.path: "probe" for sample in experiment.probes})
    roles |= {sample.path: "gallery" for sample in experiment.gallery}
    return environment.from_string(page).render(
        title=experiment.config.title or experiment.name,
        note=experiment.config.note,
        people=len(enrolled),
        photos=len(experiment.gallery),
        probes=len(experiment.probes),
        strangers=sum(sample.subject not in enrolled for sample in experiment.probes),
        models=_models(experiment, runs),
        runs=runs,
        ALL=ALL,
        subsets=_subset_headings(experiment, runs[0]),
        by=experiment.by,
        gaps={run.label: gap for run in runs if (gap := _explain_gap(run))},
        overview=_overview(runs),
        lights_plot=lights_plot(runs),
        curve_plots=list(curve_plots(runs)),
        relit=_relit(runs),
        rejects=rejects,
        roles=roles,
        rejected=Counter(roles[reject.path] for reject in {r.path: r for r in rejects}.values()),
        most_rejects=MOST_REJECTS_SHOWN,
        fpir=FPIR,
        resamples=RESAMPLES,
        version=version("morf_dist"),
    )


def _models(experiment: Experiment, runs: Sequence[Run]) -> dict[str, list[str]]:
    """The runs of each way of getting a model, and those that use a given network."""
    models = defaultdict(list)
    for run in runs:
        models[_origin(experiment.runs[run.recipe])].append(run.label)
    if network := experiment.config.network:
        for run in (run for run in runs if matcher_class(run.recipe.matcher).takes_network):
            models[f"The network {PurePosixPath(network).name}"].append(run.label)
    return models


def _origin(folds: Sequence[Fold]) -> str:
    model = folds[0].model
    if not isinstance(model, TrainingPlan):
        given = "The packaged model" if model == DEFAULT_MODEL else f"The model {model}"
        return given if model else "Nothing learned"
    people = len({sample.subject for sample in model.lit})
    textures = f" and {len(model.textures):,} texture photos" * bool(model.textures)
    lead = f"{len(folds)} folds, the first" if len(folds) > 1 else "One model,"
    return f"{lead} trained on {people:,} people under known lights{textures}"


def _subset_headings(experiment: Experiment, run: Run) -> dict[Group, tuple[str, str]]:
    """Each subset's title, and what its probes have in common if the title doesn't say."""
    limits = [0, *sorted(experiment.config.subset_angles)]
    angles = [f"lit {low:g}\N{EN DASH}{high:g}° off axis" for low, high in pairwise(limits)]
    by_angle = dict(
        zip(map(str, count(1)), [*angles, f"lit over {limits[-1]:g}° off axis"], strict=False)
    )
    for probe in experiment.probes:
        if probe.columns.get("subset") or probe.angle is None:
            by_angle.pop(experiment.subset(probe) or "", None)
    headings = {}
    for group in (group for group in run.rates if not group.by):
        if group == ALL:
            headings[group] = "All", ""
        elif members := experiment.config.pooled.get(group.name):
            headings[group] = group.name, f"subsets {', '.join(members)}"
        else:
            title = f"Subset {group.name}" if group.name.isdecimal() else group.name
            headings[group] = title, by_angle.get(group.name, "")
    return headings


def _explain_gap(run: Run) -> str | None:
    """Why the open-set rate is far from the share that is rightly named, if it is."""
    open_set, named = run.rates[ALL].open_set, run.rates[ALL].named
    if not (open_set and named) or abs(open_set.value - named.value) < _SURPRISING_GAP:
        return None
    own = pc.quantile(run.trials["threshold"], 0.5)[0].as_py()
    if own is None:
        people = _counted(run.enrolled, "person", "people")
        return (
            f"identify names nobody, since a gallery of {people} is too small to show how "
            "strangers score with this matcher. Enrol more people, or see morf calibrate."
        )
    hindsight = open_set_threshold(run.trials)
    if hindsight == -math.inf:
        return f"identify asks for a score of about {own:.3g}; no stranger had anyone to match."
    verdict = "more cautious than they needed" if own > hindsight else "too lenient for them"
    return (
        f"identify asks for a score of about {own:.3g}, where {hindsight:.3g} keeps out these "
        f"strangers, so it is {verdict}."
    )


def _overview(runs: Sequence[Run]) -> tuple[list[str], dict[str, dict[str, Rates]]] | None:
    """Columns, and each relighter's row, if the runs fill at least half of such a table."""
    rows: dict[str, dict[str, Rates]] = defaultdict(dict)
    for run in runs:
        name = relighting(run.recipe)
        rows[name][run.label.removeprefix(f"{name} + ")] = run.rates[ALL]
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    is_grid = (
        runs[0].rates[ALL].probes
        and len(rows) > 1
        and len(columns) > 1
        and 2 * len(runs) >= len(rows) * len(columns)
    )
    return (columns, rows) if is_grid else None


def _relit(runs: Sequence[Run]) -> list[dict[str, RelitExample]]:
    """For each person shown, what each relighter made of them."""
    people: dict[object, dict[str, RelitExample]] = defaultdict(dict)
    for run in runs:
        for example in run.relit:
            people[example.subject, run.recipe.align, *example.lights][run.recipe.relight] = example
    return list(people.values())


def _percent(share: float) -> str:
    """To one decimal, or two where one would round to none or all."""
    text = f"{100 * share:.1f}"
    return f"{100 * share:.2f}" if text in ("0.0", "100.0") and 0 < share < 1 else text


def _counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _jpeg(crop: Array) -> str:
    return _address("image/jpeg", encode(crop, "JPEG"))


def _address(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"
