"""Relighters that behave as the default one does, and let a test see or hold up a worker."""

import os
import time
from pathlib import Path

import morf_dist
from morf_dist.relighting.morf.log_form import LogMorf


class Shipped(LogMorf):
    def fit(self, crops):
        assert Path(morf_dist.__file__).parents[1] == Path(__file__).parent, "not shipped together"
        return super().fit(crops)


class Stalling(LogMorf):
    """On a node with STALL set, it creates that file and never finishes."""

    def fit(self, crops):
        if flag := os.environ.get("STALL"):
            Path(flag).touch()
            time.sleep(600)
        return super().fit(crops)
