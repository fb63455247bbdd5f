"""Face identification under any lighting, from one photo per person."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# ONNX Runtime reports to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_EXPORTS = {
    "api.editing": ("edit", "rename", "show"),
    "api.enrolling": ("enroll", "rebuild", "train"),
    "api.duplicates": ("duplicates",),
    "api.faces": ("compare", "describe"),
    "api.relit_images": ("relit_images",),
    "api.pictures": ("export", "relight"),
    "api.calibrating": ("calibrate",),
    "api.searching": ("identify", "open_gallery", "open_server", "verify"),
    "api.upkeep": ("check", "info", "optimize", "remove", "subjects"),
    "core.errors": ("MorfError", "Rejected", "UsageError"),
    "core.person": ("Fit",),
    "core.results": ("Candidate", "Comparison", "Description", "Reject", "Result"),
    "inputs.arrivals": ("watch",),
    "evaluation.experiments": ("evaluate",),
    "matching.matcher": ("ImageMatcher", "Matcher"),
    "relighting.relighter": ("Relighter",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

if TYPE_CHECKING:
    from morf_dist.api.calibrating import calibrate as calibrate
    from morf_dist.api.duplicates import duplicates as duplicates
    from morf_dist.api.editing import edit as edit
    from morf_dist.api.editing import rename as rename
    from morf_dist.api.editing import show as show
    from morf_dist.api.enrolling import enroll as enroll
    from morf_dist.api.enrolling import rebuild as rebuild
    from morf_dist.api.enrolling import train as train
    from morf_dist.api.faces import compare as compare
    from morf_dist.api.faces import describe as describe
    from morf_dist.api.pictures import export as export
    from morf_dist.api.pictures import relight as relight
    from morf_dist.api.relit_images import relit_images as relit_images
    from morf_dist.api.searching import identify as identify
    from morf_dist.api.searching import open_gallery as open_gallery
    from morf_dist.api.searching import open_server as open_server
    from morf_dist.api.searching import verify as verify
    from morf_dist.api.upkeep import check as check
    from morf_dist.api.upkeep import info as info
    from morf_dist.api.upkeep import optimize as optimize
    from morf_dist.api.upkeep import remove as remove
    from morf_dist.api.upkeep import subjects as subjects
    from morf_dist.core.errors import MorfError as MorfError
    from morf_dist.core.errors import Rejected as Rejected
    from morf_dist.core.errors import UsageError as UsageError
    from morf_dist.core.person import Fit as Fit
    from morf_dist.core.results import Candidate as Candidate
    from morf_dist.core.results import Comparison as Comparison
    from morf_dist.core.results import Description as Description
    from morf_dist.core.results import Reject as Reject
    from morf_dist.core.results import Result as Result
    from morf_dist.evaluation.experiments import evaluate as evaluate
    from morf_dist.inputs.arrivals import watch as watch
    from morf_dist.matching.matcher import ImageMatcher as ImageMatcher
    from morf_dist.matching.matcher import Matcher as Matcher
    from morf_dist.relighting.relighter import Relighter as Relighter
else:
    __all__ = sorted(_MODULES)

    def __getattr__(name):
        """Loads each name on first use, so that `morf --help` loads none."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return __all__
