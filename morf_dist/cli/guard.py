"""Before any command runs: none of its outputs may be one of its inputs."""

from collections.abc import Iterable, Mapping
from typing import Any

from typer.core import TyperCommand

# By the names that the commands give their parameters.
_READ = ("source", "image", "images", "probes", "textures", "model", "network", "config", "configs")
_WRITTEN = ("out", "rejects")


class GuardedCommand(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        written = (*_WRITTEN, "model") if self.name == "train" else _WRITTEN
        if outputs := _given(ctx.params, written):
            from morf_dist.inputs.overwriting import check_outputs

            inputs = _given(ctx.params, (name for name in _READ if name not in written))
            galleries = _given(ctx.params, ["gallery"])
            # With --server, the one argument is the SOURCE.
            if ctx.params.get("server"):
                inputs, galleries = inputs + galleries, []
            check_outputs(outputs, inputs, galleries)
        return super().invoke(ctx)


def _given(parameters: Mapping[str, Any], names: Iterable[str]) -> list[str]:
    values = filter(None, map(parameters.get, names))
    return [each for value in values for each in ([value] if isinstance(value, str) else value)]
