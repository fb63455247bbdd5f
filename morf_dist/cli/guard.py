"""Before any command runs: none of its outputs may be one of its inputs."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from typer.core import TyperCommand

# By the names that the commands give their parameters.
_READ = (
    *("source", "photos", "image", "images", "probes", "textures"),
    *("model", "network", "config", "configs"),
)
_WRITTEN = ("out", "rejects")


class GuardedCommand(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        written = (*_WRITTEN, "model") if self.name == "train" else _WRITTEN
        if outputs := _given(ctx.params, written):
            from morf_dist.inputs.overwriting import check_outputs

            inputs = _given(ctx.params, (name for name in _READ if name not in written))
            galleries = _given(ctx.params, ["gallery", "new"])
            # With --server, the one argument is the SOURCE.
            if ctx.params.get("server"):
                inputs, galleries = inputs + galleries, []
            for config in _given(ctx.params, ["configs"]):
                inputs += _named_in(config, ctx.params["data"])
            check_outputs(outputs, inputs, galleries)
        return super().invoke(ctx)


def _named_in(experiment: str, data: str | None) -> list[str]:
    """The sources, model and network of an experiment's config."""
    from morf_dist.evaluation.config import Selection, load_config

    config = dict(load_config(experiment, data))
    selections = [dict(each) for each in config.values() if isinstance(each, Selection)]
    sources = (path for each in selections for path in _given(each, ["source", "not_in"]))
    return [*sources, *_given(config, ["model", "network"])]


def _given(parameters: Mapping[str, Any], names: Iterable[str]) -> list[str]:
    values = map(parameters.get, names)
    given = chain.from_iterable(
        each if isinstance(each, tuple | list) else [each] for each in values
    )
    # `images` is also the name of a switch.
    return [each for each in given if each and isinstance(each, str)]
