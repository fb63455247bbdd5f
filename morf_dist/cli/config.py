"""`--config FILE`: a command's options, as TOML."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import typer

from morf_dist.core.errors import UsageError

_PATHS = ("FILE", "SOURCE")


def apply_config(ctx: typer.Context, file: str | None) -> str | None:
    """Makes the file's settings the command's defaults, so that the command line still wins.

    A key at the top is for every command that has the option; `[enroll]` is for that one alone.
    """
    if file is None:
        return None
    settings = _read(file)
    commands = ctx.find_root().command.commands  # type: ignore[attr-defined]
    options = {name: _options(command) for name, command in commands.items()}
    sections = {key: settings.pop(key) for key in [*settings] if isinstance(settings[key], dict)}
    _check(file, sections, options, "command")
    _check(file, settings, {key for each in options.values() for key in each}, "setting")
    for name, section in sections.items():
        _check(file, section, options[name], f"setting of {name}")

    own = options[ctx.info_name]
    chosen = [*settings.items(), *sections.get(str(ctx.info_name), {}).items()]
    ctx.default_map = {
        own[_flag(key)].name: _value(file, key, value, own[_flag(key)])
        for key, value in chosen
        if _flag(key) in own
    }
    return file


def _read(file: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(Path(file).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from error
    except ValueError as error:
        raise UsageError(f"{file} is not TOML in UTF-8: {error}") from error


def _options(command: Any) -> dict[str, Any]:
    return {
        flag.removeprefix("--"): option
        for option in command.params
        for flag in (*option.opts, *option.secondary_opts)
        if flag.startswith("--") and flag != "--config"
    }


def _flag(key: str) -> str:
    return key.replace("_", "-")


def _check(file: str, keys: dict[str, Any], known: Any, kind: str) -> None:
    for key in keys:
        if _flag(key) not in known:
            close = get_close_matches(_flag(key), known, 1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise UsageError(f"{file}: {key!r} is not a {kind}{hint}")


def _value(file: str, key: str, value: Any, option: Any) -> Any:
    """As it would have been typed, so that it is checked in the same way."""
    if option.is_flag:
        if not isinstance(value, bool):
            raise UsageError(f"{file}: {key} must be true or false, not {value!r}")
        return value != (f"--{_flag(key)}" in option.secondary_opts)
    if option.multiple:
        return [str(each) for each in (value if isinstance(value, list) else [value])]
    if isinstance(value, bool | list | dict):
        raise UsageError(f"{file}: {key} must be one number or text, not {value!r}")
    if option.metavar in _PATHS and "://" not in str(value):
        return str(Path(file).parent / os.path.expanduser(str(value)))  # noqa: PTH111
    return str(value)
