"""The arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, BadParameter, Option

from morf_dist.cli.config import apply_config
from morf_dist.core import settings

Gallery = Annotated[str, Argument(metavar="GALLERY", help="A folder or s3:// URL.")]
Source = Annotated[
    str,
    Argument(
        metavar="SOURCE",
        help="A folder (name/any.jpg or name.jpg), an image, or a CSV or Parquet table with "
        "subject and path; on a disk or at an s3:// URL.",
    ),
]

Config = Annotated[
    str | None,
    Option(metavar="FILE", is_eager=True, callback=apply_config, help="These options, as TOML."),
]
Cluster = Annotated[
    str,
    Option(
        metavar="auto|none|local|ADDRESS",
        help="Where to run: in this process, on embedded Ray, or on a Ray cluster. "
        "auto chooses by the size of the job.",
    ),
]
Rejects = Annotated[
    str | None,
    Option(metavar="FILE", help="Keep the list of rejected inputs: .csv, .jsonl or .parquet."),
]
Align = Annotated[
    settings.Align | None,
    Option(
        help="auto finds the face; none only resizes photos that are aligned already. "
        "[default: the gallery's, else auto]"
    ),
]

Model = Annotated[
    str | None, Option(metavar="FILE", help="A model from `morf train`, for the packaged one.")
]
Relight = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help=f"A built-in relighter or module:Class. [default: {settings.Recipe.relight}]",
    ),
]
Matcher = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="A built-in matcher or module:Class. "
        f"[default: the gallery's, else {settings.Recipe.matcher}]",
    ),
]
Grid = Annotated[
    settings.Grid | None,
    Option(help="Where the lights lie: within 60 degrees, or wider. [default: the relighter's]"),
]

Fpir = Annotated[
    float, Option(metavar="RATE", help="The share of strangers that may be given a name.")
]
Exhaustive = Annotated[
    bool, Option("--exhaustive", help="Score everyone's whole gallery, with no shortlist.")
]
Shards = Annotated[
    int | None,
    Option(metavar="N", min=1, help="Parts to split the gallery into. [default: by its size]"),
]
Out = Annotated[
    str | None, Option(metavar="FILE", help="Write the results to .jsonl, .csv or .parquet.")
]
Force = Annotated[bool, Option("--force", help="Replace the output file if it exists.")]


def light(text: str) -> tuple[float, float]:
    """AZ,EL in degrees."""
    try:
        azimuth, elevation = map(float, text.split(","))
    except ValueError:
        raise BadParameter(f"a light is AZ,EL in degrees, such as 40,-10, not {text!r}") from None
    return azimuth, elevation
