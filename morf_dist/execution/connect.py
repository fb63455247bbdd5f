"""From a `--cluster` setting to an executor. Ray is imported only if it will be used."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from threadpoolctl import threadpool_limits

from morf_dist.core.storage import Location
from morf_dist.execution.executor import Executor
from morf_dist.execution.in_process import InProcess
from morf_dist.execution.ray import session
from morf_dist.execution.ray.embedded import usable_cores

SECONDS_PER_PHOTO = 0.01
SECONDS_TO_START = 4.0
"""Until Ray's workers have loaded the model and taken their first photo."""


@contextmanager
def connect(
    cluster: str,
    size: int | None,
    *,
    photos: object = None,
    read: Location | None = None,
    written: Location | None = None,
) -> Iterator[Executor]:
    """An executor for `auto`, `none`, `local` or a cluster's `host:port`.

    `size` is the job's number of photos, or None if that is unknown. Every node must reach
    `photos`, if they are a SOURCE, and the folders that the job has `read` and `written`.
    """
    if cluster == "auto" and not session.surrounded():
        cluster = "local" if size is None or _worth_starting_ray(size) else "none"
    if cluster == "none":
        # As on Ray's workers. With more threads, sums round differently and scores would differ.
        with threadpool_limits(1, "blas"):
            yield InProcess()
        return
    with session.attached(cluster):
        from morf_dist.execution.ray.executor import RayExecutor
        from morf_dist.execution.ray.reach import require_reachable

        with closing(RayExecutor()) as executor:
            if not executor.is_embedded:
                executor.check_nodes(partial(require_reachable, executor, photos, read, written))
            yield executor


def _worth_starting_ray(size: int) -> bool:
    return size * SECONDS_PER_PHOTO * (1 - 1 / usable_cores()) > SECONDS_TO_START
