from itertools import product

from tests.cli.conftest import morf, name, records


def test_a_trained_model_enrols_and_identifies(here):
    rows = ["Subject;Path;Azimuth;Elevation"]
    for azimuth, elevation in product((-60, -25, 0, 25, 60), (-30, 0, 30)):
        folder = f"lit/{azimuth} {elevation}"
        morf("synth", 4, folder, "--start", 100, "--light", f"{azimuth},{elevation}")
        rows += [f"{n};{folder}/{name(n)}.png;{azimuth},0;{elevation}" for n in range(100, 104)]
    rows += [f"100;photos/{name(0)}.png;n/a;0"]
    (here / "lit.csv").write_text("\n".join(rows))

    assert "is a folder" in morf("train", "lit.csv", "lit", status=2).stderr
    messages = morf("train", "lit.csv", "model.npz", "--align", "none", status=3).stderr
    assert "light is unknown" in messages
    assert "trained on 4 people" in messages
    morf("enroll", "photos", "new", "--model", "model.npz", "--align", "none", "--no-images")
    found = records(morf("identify", "new", "probes"))
    assert [each["candidates"][0]["subject"] for each in found] == [name(n) for n in range(6)]
