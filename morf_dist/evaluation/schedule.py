"""The work of several experiments on one executor, with all that they share done once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import cache

from morf_dist.api.inputs import Progress
from morf_dist.core.model import Model
from morf_dist.core.results import Reject
from morf_dist.core.settings import Recipe
from morf_dist.evaluation.protocol import Experiment, Fold, TrainingPlan, given_model, network_for
from morf_dist.evaluation.trials import (
    FoldResult,
    GalleryTask,
    ProbeFaces,
    gallery_recipe,
    run_task,
)
from morf_dist.execution.executor import Executor, in_order
from morf_dist.execution.in_process import InProcess
from morf_dist.training.model import train

# From this many gallery photos on, a task gains more from all the cores than its actors cost.
FEWEST_PHOTOS_TO_SPREAD = 500


class Schedule:
    """Small galleries run side by side, each in one process. A large one gets every core."""

    def __init__(self, experiments: Sequence[Experiment], work: str | None) -> None:
        """`work` is a folder that every node shares; without one, no gallery is spread."""
        self._experiments, self._work = experiments, work
        self._tasks: dict[GalleryTask, set[str]] = defaultdict(set)
        for experiment in experiments:
            for recipe, folds in experiment.runs.items():
                for fold in folds:
                    self._tasks[_task(experiment, recipe, fold)].add(recipe.matcher)
        models = dict.fromkeys(task.fold.model for task in self._tasks)
        self._training_plans = [model for model in models if isinstance(model, TrainingPlan)]
        self._given = cache(given_model)
        self.trained: dict[TrainingPlan, tuple[Model, list[Reject]]] = {}

    @property
    def photos(self) -> int:
        """How many photos pass through the pipeline in all."""
        tasks = sum(len(j.gallery) + len(j.fold.probes) * len(m) for j, m in self._tasks.items())
        return tasks + sum(
            len(training_plan.lit) + len(training_plan.textures)
            for training_plan in self._training_plans
        )

    @property
    def shared_folder(self) -> str | None:
        return self._work if any(map(self._is_large, self._tasks)) else None

    def run(
        self, executor: Executor, progress: Progress
    ) -> Iterator[tuple[Experiment, dict[Recipe, list[FoldResult]]]]:
        """Each experiment as soon as it is done, with each run's outcome in each fold."""
        steps = len(self._training_plans) + len(self._tasks)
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

        # A wide window, since tasks differ a hundredfold in length.
        finished = in_order(self._submit_tasks(executor), lambda: 8 * executor.cores)
        results = zip(self._tasks, finished, strict=True)
        done: dict[GalleryTask, dict[str, FoldResult]] = {}

        def outcome(task: GalleryTask, matcher: str) -> FoldResult:
            while task not in done:
                done.update([next(results)])
                progress(len(self.trained) + len(done), steps)
            return done[task][matcher]

        for experiment in self._experiments:
            outcomes = {
                recipe: [outcome(_task(experiment, recipe, fold), recipe.matcher) for fold in folds]
                for recipe, folds in experiment.runs.items()
            }
            yield experiment, outcomes

    def _submit_tasks(self, executor: Executor) -> Iterator[Future[dict[str, FoldResult]]]:
        faces = executor.share(ProbeFaces)
        for task, matchers in self._tasks.items():
            arguments = task, sorted(matchers), self._model(task)
            if self._is_large(task):
                yield InProcess().submit(run_task, *arguments, executor, None, self._work)
            else:
                yield executor.submit(run_task, *arguments, InProcess(), faces, None)

    def _is_large(self, task: GalleryTask) -> bool:
        return bool(self._work) and len(task.gallery) >= FEWEST_PHOTOS_TO_SPREAD

    def _model(self, task: GalleryTask) -> Model:
        source = task.fold.model
        model = self.trained[source][0] if isinstance(source, TrainingPlan) else self._given(source)
        return model.with_network(task.network)


def _task(experiment: Experiment, recipe: Recipe, fold: Fold) -> GalleryTask:
    config, network = experiment.config, network_for(recipe, experiment.network)
    return GalleryTask(
        experiment.gallery,
        fold,
        gallery_recipe(recipe),
        network,
        config.main_face,
        config.candidates,
    )


def _train(training_plan: TrainingPlan, executor: Executor) -> tuple[Model, list[Reject]]:
    lit, textures = (
        [sample.entry for sample in samples]
        for samples in (training_plan.lit, training_plan.textures)
    )
    return train(lit, textures, training_plan.align, executor, training_plan.plug_ins)
