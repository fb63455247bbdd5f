"""The process that runs embedded Ray's node, and removes all of it when the driver is gone.

It prints one line, `ready ADDRESS` or `failed REASON`.
"""

import contextlib
import os
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from morf_dist.cluster.embedded import NODE_LABEL, usable_cores

SYSTEM_CONFIG = {
    "preload_python_modules": ["morf_dist.cluster.real_home"],
    # Only the dashboard reads these.
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
}


def main(driver: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    report = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with tempfile.TemporaryDirectory(prefix="morf-", ignore_cleanup_errors=True) as folder:
        try:
            print("ready", _start(Path(folder)), file=report, flush=True)
            while os.getppid() == driver:
                time.sleep(0.2)
        except Exception as error:
            print("failed", *str(error).split(), file=report, flush=True)
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            _kill_descendants()


def _start(folder: Path) -> str:
    # Ray asks cloud metadata addresses where it runs, unless it finds this file at home.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(MORF_REAL_HOME=str(Path.home()), HOME=str(folder))

    from ray._private import utils
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class BareNode(Node):
        def start_api_server(self, **_: Any) -> None:
            """With no dashboard, this process would only gather usage statistics."""

    # Ray then starts its agent without the metrics and job servers, which take seconds to load.
    utils.get_dashboard_dependency_error = lambda: ImportError("not wanted")
    parameters = RayParams(
        num_cpus=min(usable_cores(), utils.get_num_cpus()),
        num_gpus=0,
        resources={"TPU": 0},  # Looking for one may ask a metadata address too.
        labels={NODE_LABEL: "true"},
        temp_dir=str(folder / "ray"),  # Ray opens this one to all users.
        # The default socket paths outgrow the system's limit under a long TMPDIR.
        plasma_store_socket_name=str(folder / "ray/store"),
        raylet_socket_name=str(folder / "ray/raylet"),
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        _system_config=SYSTEM_CONFIG,
    )
    return BareNode(parameters, head=True, shutdown_at_exit=False, ray_init_cluster=True).address


def _kill_descendants() -> None:
    # The raylet is stopped first, or it could start a worker that the list below misses.
    for child in psutil.Process().children():
        child.suspend()
    descendants = psutil.Process().children(recursive=True)
    for process in descendants:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    for process in descendants:
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.005)


if __name__ == "__main__":
    main(int(sys.argv[1]))
