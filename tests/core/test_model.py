import io
import json
from importlib import resources

import numpy as np
import pytest

from morf_dist.core.errors import MorfError
from morf_dist.core.model import Model, default_model

MODEL = Model(trained_on=("Zoë", "007")).with_part("part", {"a": np.arange(3, dtype=np.float16)})


def test_a_model_survives_its_file():
    loaded = Model.from_bytes(MODEL.to_bytes())
    assert (loaded.trained_on, loaded.digest) == (("Zoë", "007"), MODEL.digest)
    assert loaded.part("part")["a"].dtype == np.float32
    assert loaded.with_part("part", {"a": np.zeros(3, np.float16)}).digest != MODEL.digest


@pytest.mark.parametrize("data", [b"", b"a photo", MODEL.to_bytes()[:-30]])
def test_other_files_are_refused(data):
    with pytest.raises(MorfError, match="not a model file"):
        Model.from_bytes(data)


def archive(version, **arrays):
    file = io.BytesIO()
    header = json.dumps({"format": version, "trained_on": []}).encode()
    np.savez(file, header=np.frombuffer(header, np.uint8), **arrays)
    return file.getvalue()


def test_a_newer_format_is_refused():
    with pytest.raises(MorfError, match=r"format version 2.*upgrade"):
        Model.from_bytes(archive(2))


def test_pickles_are_refused():
    with pytest.raises(MorfError, match="not a model file"):
        Model.from_bytes(archive(1, objects=np.array([{}])))


def test_the_default_model_is_small_and_names_its_people():
    assert len((resources.files("morf_dist") / "assets/default.npz").read_bytes()) < 10_000_000
    assert sum(name.startswith("yaleB") for name in default_model().trained_on) == 38
