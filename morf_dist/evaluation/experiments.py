"""`evaluate`: configs in, tables and reports out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from morf_dist.api.inputs import Progress
from morf_dist.core.errors import UsageError
from morf_dist.core.model import Model
from morf_dist.core.results import Reject
from morf_dist.core.settings import Channels, Pixels, Recipe
from morf_dist.core.storage import Location, absolute, explained, is_s3, make_folder, write_bytes
from morf_dist.execution.connect import connect

if TYPE_CHECKING:
    from morf_dist.evaluation.protocol import Experiment, TrainingPlan
    from morf_dist.evaluation.trials import FoldResult


@dataclass(frozen=True)
class Evaluation:
    name: str
    report: str
    """Where the HTML report is. The Parquet files and any trained models lie beside it."""
    summary: list[dict[str, Any]]
    """The rows of summary.parquet: one for each run and group of probes."""
    rejects: list[Reject]


def evaluate(
    *configs: Location,
    out: Location = "results",
    data: Location | None = None,
    model: Location | None = None,
    relight: str | Sequence[str] = (),
    matcher: str | Sequence[str] = (),
    network: Location | None = None,
    channels: Channels | None = None,
    pixels: Pixels | None = None,
    by: str | Sequence[str] = (),
    cluster: str = "auto",
    progress: Progress | None = None,
) -> list[Evaluation]:
    """Runs experiments, each into a folder below `out`. What they share is computed once.

    `data` is what `{data}` means in a config, by default MORF_FACES. `by` names the columns
    to give rates by. It and the other settings, as for `enroll`, replace the configs' own.
    """
    from morf_dist.evaluation.config import load_config
    from morf_dist.evaluation.protocol import plan
    from morf_dist.evaluation.schedule import Schedule

    if not configs:
        raise UsageError("no config was given")
    experiments: dict[str, Experiment] = {}
    for file in configs:
        config = load_config(file, data).replaced(
            model, relight, matcher, by, network, channels, pixels
        )
        if (name := PurePosixPath(file).stem) in experiments:
            raise UsageError(f"two configs are named {name!r}, and would share a folder")
        try:
            experiments[name] = plan(name, config)
        except UsageError as error:
            raise UsageError(f"{file}: {error}") from error

    out = absolute(out)
    if not is_s3(out):
        with explained("write", out):
            make_folder(Path(out))
    schedule = Schedule(list(experiments.values()), work=None if is_s3(out) else out)
    with connect(
        cluster,
        schedule.photos,
        photos=next(iter(experiments.values())).probes[0].path,
        written=schedule.shared_folder,
    ) as executor:
        return [
            _write_results(f"{out}/{experiment.name}", experiment, outcomes, schedule.trained)
            for experiment, outcomes in schedule.run(executor, progress or (lambda *_: None))
        ]


def _write_results(
    folder: str,
    experiment: "Experiment",
    outcomes: Mapping[Recipe, Sequence["FoldResult"]],
    trained: Mapping["TrainingPlan", tuple[Model, list[Reject]]],
) -> Evaluation:
    from morf_dist.evaluation.protocol import TrainingPlan
    from morf_dist.evaluation.report import report
    from morf_dist.evaluation.results import measure_runs, summary, write_tables

    rejects = [reject for parts in outcomes.values() for part in parts for reject in part.rejects]
    training_plans = {
        f"model-{fold.model.align}" + f"-fold{number}" * (len(folds) > 1): fold.model
        for folds in experiment.runs.values()
        for number, fold in enumerate(folds, 1)
        if isinstance(fold.model, TrainingPlan)
    }
    for name, training_plan in training_plans.items():
        model, left_out = trained[training_plan]
        write_bytes(f"{folder}/{name}.npz", model.to_bytes())
        rejects += left_out
    rejects = list(dict.fromkeys(rejects))
    runs = measure_runs(experiment, outcomes)
    write_tables(folder, runs)
    page = f"{folder}/report.html"
    write_bytes(page, report(experiment, runs, rejects).encode(errors="backslashreplace"))
    return Evaluation(experiment.name, page, summary(runs), rejects)
