"""Ray's own failures, in words for the user."""

from ray import exceptions

from morf_dist.core.errors import MorfError

_CRASH = "a process kept dying, usually for lack of memory or from a crash in a library"
_CAUSES: dict[type[Exception], str] = {
    exceptions.OutOfMemoryError: "a node ran out of memory",
    exceptions.OutOfDiskError: "a node's temporary folder is full",
    exceptions.ObjectStoreFullError: "a node's shared memory is full",
    exceptions.WorkerCrashedError: _CRASH,
    exceptions.RayActorError: f"an actor was closed, or {_CRASH}",
    exceptions.NodeDiedError: "its nodes kept being lost",
    exceptions.ObjectLostError: "data was lost with a node and could not be made again",
}


def explain(error: exceptions.RayError) -> MorfError:
    cause = next((text for kind, text in _CAUSES.items() if isinstance(error, kind)), None)
    last_line = str(error).strip().rpartition("\n")[2]
    explained = MorfError(f"the work failed on the cluster: {cause or last_line}")
    explained.__cause__ = error
    return explained
