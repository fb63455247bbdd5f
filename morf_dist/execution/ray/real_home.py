"""Imported by each worker of embedded Ray as it starts, to get the user's home folder back.

A runtime environment could do the same, but it would make every worker start Python twice.
"""

import os

if "MORF_REAL_HOME" in os.environ:
    os.environ["HOME"] = os.environ["MORF_REAL_HOME"]
