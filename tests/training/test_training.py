import numpy as np
import pytest

import morf_dist
from morf_dist.core.errors import MorfError
from morf_dist.core.lights import light_grid
from morf_dist.core.model import default_model
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.inputs.decoding import encode
from morf_dist.inputs.sources import Entry

LIGHTS = [(0, 0), *light_grid(11, "wide").round().astype(int).tolist()]


def lit(person, light, named=True):
    data = encode(synthetic_photo(default_model(), person, tuple(light)), "PNG")
    if named:
        return Entry(f"p{person}_A{light[0]:+04}E{light[1]:+03}.png", f"p{person}", data=data)
    columns = {"azimuth": str(light[0]), "elevation": str(light[1])}
    return Entry(f"p{person}.png", f"p{person}", columns=columns, data=data)


def test_a_model_trained_on_some_people_relights_others(tmp_path):
    photos = [lit(person, light, named=person % 2) for person in range(4) for light in LIGHTS]
    photos += [Entry("unlit.png", "p0", data=b""), Entry("p0_Ambient.pgm", "p0", data=b"")]
    model, rejects = morf_dist.train(photos, tmp_path / "model", align="none", cluster="none")
    assert model.trained_on == ("p0", "p1", "p2", "p3")
    assert [(r.path, r.reason[:20]) for r in rejects] == [("unlit.png", "its light is unknown")]

    people = range(10, 34)
    probes = [lit(person, (70 - 140 * (person % 2), 10)) for person in people]
    right = {}
    for relight in ("none", "morf-log"):
        gallery, photos = tmp_path / relight, [lit(person, (0, 0)) for person in people]
        morf_dist.enroll(photos, gallery, model=model, relight=relight, matcher="l1", align="none")
        found = [result.candidates[0].subject for result in morf_dist.identify(gallery, probes)]
        right[relight] = np.equal(found, [probe.subject for probe in probes]).sum()
    assert right["morf-log"] > 2 / 3 * len(people) > 2 * right["none"]


def test_too_few_lights_are_refused_with_the_cause(tmp_path):
    photos = [lit(person, light) for person in range(3) for light in LIGHTS[:5]]
    with pytest.raises(MorfError, match="p0 has photos under 5 lights"):
        morf_dist.train(photos, tmp_path / "model", align="none", cluster="none")
