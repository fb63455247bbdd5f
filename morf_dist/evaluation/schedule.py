"""The work of several experiments on one executor, with all that they share done once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import cache

from morf_dist.api.inputs import Progress
from morf_dist.core.model import Model
from morf_dist.core.results import Reject
from morf_dist.core.settings import Recipe
from morf_dist.evaluation.protocol import Experiment, Fold, Lesson, given_model, with_network
from morf_dist.evaluation.trials import Job, Outcome, ProbeFaces, gallery_recipe, run_job
from morf_dist.pipeline.executor import Executor, in_order
from morf_dist.pipeline.in_process import InProcess
from morf_dist.pipeline.training import train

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
        self._lessons = [model for model in models if isinstance(model, Lesson)]
        self._given = cache(given_model)
        self.trained: dict[Lesson, tuple[Model, list[Reject]]] = {}

    @property
    def photos(self) -> int:
        """How many photos pass through the pipeline in all."""
        jobs = sum(len(j.gallery) + len(j.fold.probes) * len(m) for j, m in self._jobs.items())
        return jobs + sum(len(lesson.lit) + len(lesson.textures) for lesson in self._lessons)

    @property
    def shared_folder(self) -> str | None:
        return self._work if any(map(self._spreads, self._jobs)) else None

    def run(
        self, executor: Executor, progress: Progress
    ) -> Iterator[tuple[Experiment, dict[Recipe, list[Outcome]]]]:
        """Each experiment as soon as it is done, with each run's outcome in each fold."""
        steps = len(self._lessons) + len(self._jobs)
        progress(0, steps)
        outer, inner = (executor, InProcess()) if self._lessons[1:] else (InProcess(), executor)
        lessons = (outer.submit(_train, lesson, inner) for lesson in self._lessons)
        for lesson, trained in zip(self._lessons, in_order(lessons, steps), strict=True):
            self.trained[lesson] = trained
            progress(len(self.trained), steps)

        # A wide window, since jobs differ a hundredfold in length.
        finished = in_order(self._started(executor), 8 * executor.cores)
        results = zip(self._jobs, finished, strict=True)
        done: dict[Job, dict[str, Outcome]] = {}

        def outcome(job: Job, matcher: str) -> Outcome:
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

    def _started(self, executor: Executor) -> Iterator[Future[dict[str, Outcome]]]:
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
        model = self.trained[source][0] if isinstance(source, Lesson) else self._given(source)
        return with_network(model, job.network) if job.network else model


def _job(experiment: Experiment, recipe: Recipe, fold: Fold) -> Job:
    config = experiment.config
    network = config.network if recipe.matcher == "onnx" else None
    return Job(experiment.gallery, fold, gallery_recipe(recipe), network, config.candidates)


def _train(lesson: Lesson, executor: Executor) -> tuple[Model, list[Reject]]:
    lit, textures = ([shot.entry for shot in shots] for shots in (lesson.lit, lesson.textures))
    return train(lit, textures, lesson.align, executor, lesson.plug_ins)
