import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

import morf_dist
from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic_source import write_people
from morf_dist.execution.in_process import InProcess
from tests.execution.nodes import Cluster

PEOPLE = 12
SETTINGS = {"align": "none", "lights": 8}


@dataclass(frozen=True)
class Faces:
    """Synthetic people, and what identifying them gives with no cluster and one shard."""

    photos: Path
    probes: Path
    gallery: Path
    results: list


@pytest.fixture(scope="package")
def faces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faces")
    photos, probes, gallery = folder / "photos", folder / "probes", folder / "gallery"
    list(write_people(default_model(), range(PEOPLE), (0, 0), str(photos), InProcess()))
    list(write_people(default_model(), range(PEOPLE + 2), (35, 10), str(probes), InProcess()))
    morf_dist.enroll(photos, gallery, cluster="none", **SETTINGS)
    results = list(morf_dist.identify(gallery, probes, cluster="none"))
    for result in results[:PEOPLE]:
        assert result.candidates[0].subject == Path(result.probe).stem
    return Faces(photos, probes, gallery, results)


@pytest.fixture(scope="package")
def cluster(s3_server):
    """A head and a worker. Tests may add a third node, and must lose it again."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        closing(Cluster(Path(folder), s3_server)) as nodes,
    ):
        nodes.add_node()
        nodes.add_node()
        yield nodes
