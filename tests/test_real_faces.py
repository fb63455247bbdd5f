"""The product on real people whom its model has not seen."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest

import morf_dist
from morf_dist.core.model import default_model
from morf_dist.core.pca import combine
from morf_dist.faces.alignment import main_face
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.decoding import decode, encode
from morf_dist.inputs.sources import list_source
from morf_dist.matching.block_features import ShiftedBlocks, blocks_of, quantised_detail
from morf_dist.relighting.morf.paper_form import Morf
from morf_dist.relighting.morf.warps import warped
from tests.benchmarks import relighting
from tests.benchmarks.strangers import by_person, tight_32


@pytest.fixture(scope="module")
def yale(real_faces):
    photos = list_source(real_faces / "yale_b", labelled=True)
    photos = [entry for entry in photos if "Ambient" not in entry.path]
    seen = sorted({entry.subject for entry in photos})[::2]
    return (
        [entry for entry in photos if entry.subject in seen],
        [entry for entry in photos if "A+000E+00" in entry.path],
        [entry for entry in photos if entry.subject not in seen and "A+000E+00" not in entry.path],
    )


@pytest.fixture(scope="module")
def model(yale, tmp_path_factory):
    return morf_dist.train(yale[0], tmp_path_factory.mktemp("fold") / "model", cluster="none")[0]


def test_default_settings_identify_yale_b_in_any_light(yale, model, tmp_path):
    _, photos, probes = yale
    outside = {entry.subject for entry in probes[:200]}
    morf_dist.enroll([e for e in photos if e.subject not in outside], tmp_path, model=model)
    results = morf_dist.identify(tmp_path, probes[::3], cluster="none")
    pairs = list(zip(probes[::3], results, strict=True))
    known = [(e.subject, r) for e, r in pairs if e.subject not in outside]
    assert np.mean([r.candidates[0].subject == name for name, r in known if not r.error]) >= 0.99
    assert np.mean([r.subject == name for name, r in known]) > 0.9
    assert np.mean([r.subject is not None for e, r in pairs if e.subject in outside]) < 0.03


def test_relit_images_are_like_the_real_photos(real_faces, model):
    morf, log = relighting.Morf(model), relighting.LogMorf(model)
    for person in relighting.yale_people(real_faces)[1:10:2]:
        images, _ = relighting.renderings(person, morf, log)
        score = {k: relighting.correlations(v, person.crops).mean() for k, v in images.items()}
        assert min(score["morf, one photo"], score["morf-log"]) > 0.75
        assert score["the photo as it is"] < 0.55


def test_default_settings_identify_ordinary_photos(real_faces, tmp_path):
    photos = list(list_source(real_faces / "orl", labelled=True))
    morf_dist.enroll([e for e in photos if e.path.endswith("/1.pgm")], tmp_path)
    probes = [e for e in photos if e.path.endswith(("/4.pgm", "/7.pgm", "/10.pgm"))]
    results = morf_dist.identify(tmp_path, probes, cluster="none")
    assert np.mean([r.subject == e.subject for e, r in zip(probes, results, strict=True)]) > 0.93


def test_edgeface_names_lfw_and_its_candidates_are_the_exhaustive_ones(
    real_faces, real_networks, tmp_path
):
    people = by_person(list_source(real_faces / "lfw", labelled=True)).values()
    people = [own for own in people if own[1:]][:250]
    options = {"network": "edgeface", "images": False, "main_face": True, "cluster": "none"}
    morf_dist.enroll([own[0] for own in people], tmp_path, **options)
    probes = [own[1] for own in people]
    fast = morf_dist.identify(tmp_path, probes, cluster="none")
    assert np.mean([r.subject == e.subject for e, r in zip(probes, fast, strict=True)]) > 0.92
    slow = morf_dist.identify(tmp_path, probes[:30], exhaustive=True, cluster="none")
    tops = ([{c.subject for c in r.candidates} for r in results] for results in (fast, slow))
    assert np.mean([len(ours & theirs) / 5 for ours, theirs in zip(*tops, strict=False)]) > 0.94


def test_the_default_bases_do_not_reproduce_the_training_photos(yale):
    """Even the best mixture of textures is only as like a training face as a stranger can be."""
    morf = Morf(default_model())
    mean, textures = morf.reflectance.mean_texture, morf.reflectance.textures
    likeness = []
    for entry in yale[1]:
        crop = main_face(decode(entry.read()), "auto").crop
        face = warped(crop, morf.morphable.fit(crop))
        basis = textures.reshape(len(textures), -1).T
        weights = np.linalg.lstsq(basis, (face / face.mean() - mean).ravel())[0]
        rebuilt = combine(mean, textures, weights) * face.mean()
        face, rebuilt = np.clip([face, rebuilt], 0, 255).astype(np.uint8)
        likeness += [*ShiftedBlocks(quantised_detail(face)).correlate(blocks_of(rebuilt[None]))]
    assert max(likeness) < 0.7


def strangers_named(gallery, probes):
    results = morf_dist.identify(gallery, probes, cluster="none")
    return np.mean([result.subject is not None for result in results])


def test_children_are_not_taken_for_each_other(real_faces, tmp_path):
    people = list(list_source(real_faces / "fairface/test.csv", labelled=True))
    children = [entry for entry in people if entry.columns["age"] in ("0-2", "3-9")]
    enrolled = [entry for entry in people[:80] if entry not in children] + children[:20]
    morf_dist.enroll(enrolled, tmp_path, images=False, main_face=True, cluster="none")
    assert strangers_named(tmp_path, children[20:320]) < 0.04


def test_small_tight_crops_are_not_taken_for_each_other(real_faces, tmp_path):
    def cut(entry):
        small = tight_32((0.14, 0.3, 0.14, 0.12), decode(entry.read()), None)
        return replace(entry, data=encode(small, "PNG"), stamp="")

    crops = [cut(entry) for entry in list_source(real_faces / "orl", labelled=True)]
    ordinary = list(list_source(real_faces / "fairface/test.csv", labelled=True))[:100]
    enrolled, probes = crops[:100:10], crops[100::3]
    morf_dist.enroll(ordinary + enrolled, tmp_path, images=False, main_face=True, cluster="none")
    assert strangers_named(tmp_path, probes) < 0.04
    with morf_dist.open_gallery(tmp_path, cluster="none") as gallery:
        names = {entry.subject for entry in enrolled} & set(Gallery.open(tmp_path).names())
        claims = zip(cycle(sorted(names)), probes)
        assert np.mean([bool(gallery.verify(*claim).subject) for claim in claims]) < 0.04
