import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

from morf_dist.core.errors import MorfError
from morf_dist.faces.cutting import cut_face
from morf_dist.matching.network import unit_rows
from morf_dist.networks.catalogue import network_file, open_network
from morf_dist.networks.checkpoint import read_state_dict
from morf_dist.networks.edgeface import EdgeFace
from tests.lit_people import photos_of


def test_the_converted_checkpoint_equals_the_reference_export(real_networks, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    colours = np.stack([photos_of(person)[:4] for person in range(3)], axis=-1)
    faces = [cut_face(photo, np.eye(2, 3)) for photo in colours]
    ours = EdgeFace(network_file("edgeface"), exact=True).embed(faces)
    reference = open_network(network_file(real_networks / "edgeface_xs.onnx")).embed(faces)
    np.testing.assert_allclose(unit_rows(ours), reference, atol=1e-5)

    quick = EdgeFace(network_file("edgeface"))
    assert np.vecdot(unit_rows(quick.embed(faces)), reference).min() > 0.97
    np.testing.assert_array_equal(quick.embed(faces)[1:2], quick.embed(faces[1:2]))


def test_no_code_in_a_checkpoint_is_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("net/data.pkl", pickle.dumps({"weight": Touch()}))
    with pytest.raises(MorfError, match="asks for pathlib"):
        read_state_dict(file.getvalue())
    assert not (tmp_path / "touched").exists()
