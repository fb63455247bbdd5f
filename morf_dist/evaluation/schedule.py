"""The work of several experiments on one executor, with all that they share done once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import cache

from morf_dist.api.inputs import Progress
from morf_dist.core.model import Model
from morf_dist.core.results import Reject
from morf_dist.core.settings import Recipe
from morf_dist.evaluation.protocol import Experiment, Fold, TrainingPlan, given_model, with_network
from morf_dist.evaluation.trials import FoldResult, Job, ProbeFaces, gallery_recipe, run_job
from morf_dist.execution.executor import Executor, in_order
from morf_dist.execution.in_process import InProcess
from morf_dist.training.model import train

# From this many gallery photos on, a job gains more from all the cores than its actors cost.
FEWEST_PHOTOS_TO_SPREAD = 500


class Schedule:
    """Small jobs run side by side, each as one task. A large one gets the whole executor."""

    def __init__(self, experiments: Sequence[Experiment], work: str | None) -> None:
        """`work` is a folder that every node shares; without one, every job is a task."""
        self._experiments, self._work = experiments, work
        self._jobs: dict[Job, set[str]] = defaultdict(set)
        for experiment in experiments:
            for recipe, folds in experiment.runs.items():
                for fold in folds:
                    self._jobs[_job(experiment, recipe, fold)].add(recipe.matcher)
        models = dict.fromkeys(job.fold.model for job in self._jobs)
        self._training_plans = [model for model in models if isinstance(model, TrainingPlan)]
        self._given = cache(given_model)
        self.trained: dict[TrainingPlan, tuple[Model, list[Reject]]] = {}

    @property
    def photos(self) -> int:
        """How many photos pass through the pipeline in all."""
        jobs = sum(len(j.gallery) + len(j.fold.probes) * len(m) for j, m in self._jobs.items())
        return jobs + sum(
            len(training_plan.lit) + len(training_plan.textures)
            for training_plan in self._training_plans
        )

    @property
    def shared_folder(self) -> str | None:
        return self._work if any(map(self._spreads, self._jobs)) else None

    def run(
        self, executor: Executor, progress: Progress
    ) -> Iterator[tuple[Experiment, dict[Recipe, list[FoldResult]]]]:
        """Each experiment as soon as it is done, with each run's outcome in each fold."""
        steps = len(self._training_plans) + len(self._jobs)
        progress(0, steps)
        outer, inner = (
            (executor, InProcess()) if self._training_plans[1:] else (InProcess(), executor)
        )
        training_plans = (
            outer.submit(_train, training_plan, inner) for training_plan in self._training_plans
        )
        for training_plan, trained in zip(
            self._training_plans, in_order(training_plans, steps), strict=True
        ):
            self.trained[training_plan] = trained
            progress(len(self.trained), steps)

        # A wide window, since jobs differ a hundredfold in length.
        finished = in_order(self._started(executor), 8 * executor.cores)
        results = zip(self._jobs, finished, strict=True)
        done: dict[Job, dict[str, FoldResult]] = {}

        def outcome(job: Job, matcher: str) -> FoldResult:
            while job not in done:
                done.update([next(results)])
                progress(len(self.trained) + len(done), steps)
            return done[job][matcher]

        for experiment in self._experiments:
            outcomes = {
                recipe: [outcome(_job(experiment, recipe, fold), recipe.matcher) for fold in folds]
                for recipe, folds in experiment.runs.items()
            }
            yield experiment, outcomes

    def _started(self, executor: Executor) -> Iterator[Future[dict[str, FoldResult]]]:
        faces = executor.share(ProbeFaces)
        for job, matchers in self._jobs.items():
            arguments = job, sorted(matchers), self._model(job)
            if self._spreads(job):
                yield InProcess().submit(run_job, *arguments, executor, None, self._work)
            else:
                yield executor.submit(run_job, *arguments, InProcess(), faces, None)

    def _spreads(self, job: Job) -> bool:
        return bool(self._work) and len(job.gallery) >= FEWEST_PHOTOS_TO_SPREAD

    def _model(self, job: Job) -> Model:
        source = job.fold.model
        model = self.trained[source][0] if isinstance(source, TrainingPlan) else self._given(source)
        return with_network(model, job.network) if job.network else model


def _job(experiment: Experiment, recipe: Recipe, fold: Fold) -> Job:
    config = experiment.config
    network = config.network if recipe.matcher == "onnx" else None
    return Job(experiment.gallery, fold, gallery_recipe(recipe), network, config.candidates)


def _train(training_plan: TrainingPlan, executor: Executor) -> tuple[Model, list[Reject]]:
    lit, textures = (
        [shot.entry for shot in shots] for shots in (training_plan.lit, training_plan.textures)
    )
    return train(lit, textures, training_plan.align, executor, training_plan.plug_ins)
