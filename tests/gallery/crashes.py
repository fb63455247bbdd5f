"""Gallery jobs in processes of their own, which can be killed at an exact step."""

import itertools
import multiprocessing
import os
import signal
import sys

from morf_dist.enrolment.editing import Editor
from morf_dist.gallery.compaction import optimize
from morf_dist.gallery.erasure import remove
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import decode
from tests.gallery.kit import photo

_STEPS = {"os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir"}

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["pytest", __name__])
decode(photo(0))  # So that each forked process need not load the decoders.


def remove_at(location, *names):
    return remove(Gallery.open(location), names)


def edit_at(location, edit, *args, **options):
    """Calls the `Editor` method named `edit`."""
    return getattr(Editor(Gallery.open(location)), edit)(*args, **options)


def optimize_at(location):
    return optimize(Gallery.open(location))


def killed_at(step, job, *args, **options):
    """Runs `job` and kills it before its change number `step` to the disk, if it gets that far."""
    process = PROCESSES.Process(target=_run, args=(step, job, args, options))
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def _run(step, job, args, options):
    steps = itertools.count()

    def hook(event, _):
        if event in _STEPS and next(steps) >= step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    job(*args, **options)
    os._exit(0)
