"""Programs in processes of their own, since a process has only one Ray."""

import os
import subprocess
import sys
import textwrap

from tests.execution.nodes import finish

PREAMBLE = """
import os, sys
from morf_dist.execution.connect import connect
"""


def start(source, env=None, **options):
    return subprocess.Popen(
        [sys.executable, "-c", PREAMBLE + textwrap.dedent(source)],
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def run(source, env=None, **options):
    """Standard output and error of a program that must succeed."""
    status, out, err = finish(start(source, env, **options))
    assert status == 0, err
    return out, err
