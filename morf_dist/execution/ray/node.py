"""The process that gives embedded Ray a private folder, and removes both when the driver is gone.

It never imports Ray, so nothing that happens to Ray can end it before it has cleaned up.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

# A socket's path has 103 bytes at most, and Ray adds up to 68 to its folder's.
_LONGEST_FOLDER = 35


def main(driver: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as undo:
        folder = reachable = _private_folder(undo)
        if len(bytes(folder)) > _LONGEST_FOLDER:
            reachable = _private_folder(undo, "/tmp") / "link"
            reachable.symlink_to(folder)
        # Ray asks cloud metadata addresses where it runs, unless it finds this file at home.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        places = {"MORF_REAL_HOME": Path.home(), "HOME": folder, "RAY_TMPDIR": reachable}
        undo.callback(_kill_descendants)
        undo.callback(signal.signal, signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen(
            [sys.executable, "-P", "-m", "morf_dist.execution.ray.head"],
            env={**os.environ, **{name: str(place) for name, place in places.items()}},
            cwd=folder,
        )
        # The driver reads the head's report, and must see the pipe close if the head dies.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        while os.getppid() == driver:
            time.sleep(0.2)


def _private_folder(undo: ExitStack, parent: str | None = None) -> Path:
    folder = tempfile.TemporaryDirectory(prefix="morf-", dir=parent, ignore_cleanup_errors=True)
    return Path(undo.enter_context(folder)).absolute()


def _kill_descendants() -> None:
    # All are stopped first, or one could start a process that the list misses.
    stopped: set[psutil.Process] = set()
    while running := set(psutil.Process().children(recursive=True)) - stopped:
        for process in running:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        stopped |= running
    for process in stopped:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    for process in stopped:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.005)


if __name__ == "__main__":
    main(int(sys.argv[1]))
