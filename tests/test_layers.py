"""Imports point one way, and heavy libraries load only where they are used."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import morf_dist

LAYERS = [
    *("core", "inputs", "faces", "networks", "relighting", "matching", "calibration", "gallery"),
    *("execution", "search", "enrolment", "training", "api", "evaluation", "service", "cli"),
]
PACKAGE = Path(morf_dist.__file__).parent


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def loaded_by(code):
    code += "\nimport sys; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.split())


def test_every_subpackage_is_a_layer():
    assert {file.parent.name for file in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_before_it(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    for file in (PACKAGE / layer).rglob("*.py"):
        for name in imports(file):
            package, _, rest = name.partition(".")
            if package == "morf_dist" and rest:
                assert rest.partition(".")[0] in allowed, f"{file} imports {name}"
            assert package != "ray" or "execution" in allowed, f"{file} imports Ray"


def test_no_modules_import_each_other():
    files = {
        ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts): file
        for file in PACKAGE.rglob("*.py")
    }
    needs = {
        module: {m for name in imports(file) for m in (name, name.rpartition(".")[0]) if m in files}
        for module, file in files.items()
    }
    assert len(list(TopologicalSorter(needs).static_order())) == len(files)


def test_help_loads_nothing_heavy():
    loaded = loaded_by("from morf_dist.cli.main import app; app(['-h'], standalone_mode=False)")
    assert "typer" in loaded
    assert not loaded & {"numpy", "cv2", "PIL", "ray", "pyarrow", "rich.console", "fastapi"}


def test_the_api_loads_no_library_before_it_is_needed():
    loaded = loaded_by("from morf_dist import *")
    assert "morf_dist.api.searching" in loaded
    assert not loaded & {"ray", "scipy", "zarr", "pyarrow", "dlib", "onnx", "numba", "matplotlib"}
