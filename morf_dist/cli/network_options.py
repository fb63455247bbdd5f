"""The options that choose a face network."""

from typing import Annotated

from typer import Option

from morf_dist.core import settings

Network = Annotated[
    str | None,
    Option(
        metavar="dlib|edgeface|sface|FILE",
        help="The face network. edgeface is far more accurate than the built-in dlib, but not for "
        "commercial use; sface allows that. Both are downloaded once. FILE is your own ONNX file.",
    ),
]
Channels = Annotated[
    settings.Channels | None,
    Option(help="The order of colours that your network's file takes. [default: rgb]"),
]
Pixels = Annotated[
    settings.Pixels | None,
    Option(help="The range of pixels that your network's file takes. [default: -1..1]"),
]
