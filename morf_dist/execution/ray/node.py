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

import psutil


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
    os.chdir(folder)

    from morf_dist.execution.ray.bare_node import start_bare_node

    return start_bare_node(folder / "ray")  # One level down, as Ray opens its folder to all users.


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
