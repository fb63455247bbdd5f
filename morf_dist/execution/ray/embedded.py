"""A Ray for one program: on loopback, behind a fresh token, and contacting no other host."""

import os
import secrets
import site
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from morf_dist.core.errors import MorfError
from morf_dist.execution.ray.driver import driving, environment
from morf_dist.execution.ray.internals import reload_token

PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Forces loopback, on Linux too.
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",  # For the report that says "disabled".
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Would upload the working folder, photos included.
}

_TUNING = {
    "RAY_preload_python_modules": "morf_dist.execution.ray.real_home",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
}

NODE_LABEL = "morf-embedded"

ONE_THREAD = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
        "NUMBA_NUM_THREADS",
    ],
    "1",
)


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def embedded() -> Iterator[None]:
    # Upper-case variables point Ray at other clusters and services; lower-case ones only tune it.
    foreign = {name: None for name in os.environ if name.startswith("RAY_") and name.isupper()}
    foreign["RAY_CLIENT_MODE"] = None  # Set by importing Ray.
    with ExitStack() as undo:
        undo.callback(reload_token)
        undo.enter_context(
            environment({**foreign, **PRIVATE, "RAY_AUTH_TOKEN": secrets.token_hex(32)})
        )
        node = undo.enter_context(_start_node())
        undo.callback(node.terminate)
        reload_token()  # Imports Ray here while the node starts.
        assert node.stdout is not None
        outcome, _, detail = node.stdout.readline().strip().partition(" ")
        if outcome != "ready":
            raise MorfError(
                f"Ray did not start: {detail or 'its process ended'}; "
                "`--cluster none` runs without it"
            )
        undo.enter_context(driving(detail))
        yield


def _start_node() -> subprocess.Popen[str]:
    imports = {
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        "PYTHONUSERBASE": site.getuserbase(),
    }
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "morf_dist.execution.ray.node", str(os.getpid())],
        env={**os.environ, **ONE_THREAD, **_TUNING, **imports},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        # Ctrl-C, or a kill of the driver's group, must leave it alive to clean up.
        start_new_session=True,
    )
