"""Makes formatN.zip for the current format: a small gallery of synthetic people.

python -m tests.gallery.stored_gallery

Once a format has been released its archive is never made again; a new format gets a new one.
"""

import shutil
import tempfile
from pathlib import Path

from morf_dist.core.attributes import fingerprint
from morf_dist.core.model import Model, default_model
from morf_dist.core.person import Details
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.gallery.definition import FORMAT_VERSION
from morf_dist.gallery.gallery import Gallery
from morf_dist.inputs.sources import Entry
from tests.gallery.crashes import remove_at
from tests.gallery.kit import enrol, pgm

ARCHIVES = {version: Path(__file__).with_name(f"format{version}.zip") for version in (1, 2)}
NETWORK_ARCHIVE = Path(__file__).with_name("format1-network.zip")
"""Two of the same people, enrolled by format 1's release with `--network` and a tiny ONNX file."""
RECIPE = {"relight": "morf-log", "matcher": "resnet", "lights": 2}
DETAILS = Details({"desk": "4B"}, ("006",), (fingerprint("desk", "2A"),))
PARTS = ("morphable", "log-field", "calibration-resnet")


def small_model():
    """The parts of the default model that the recipe needs, cut down and made to compress well."""
    whole = default_model()
    arrays = {name: array for name, array in whole.arrays.items() if name.split("/")[0] in PARTS}
    for basis in ("morphable/shapes", "morphable/textures"):
        arrays[basis] = arrays[basis][:4]
    weights = arrays["log-field/weights"]
    arrays["log-field/weights"] = weights[:, 3::6, 3::6].repeat(6, axis=1).repeat(6, axis=2)
    return Model(arrays, whole.trained_on)


def make(store):
    def add(*photos):
        entries = [
            Entry("", name, data=pgm(synthetic_photo(default_model(), person, light)))
            for name, person, light in photos
        ]
        enrol(entries, store, model=small_model(), details={"007": DETAILS}, **RECIPE)

    add(("Zoë", 0, (0, 0)), ("007", 1, (0, 0)), ("erased", 2, (0, 0)))
    remove_at(store, "erased")
    add(("Zoë", 0, (20, 10)))
    Gallery.open(store).store_setting("note", "synthetic people")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make(folder)
        shutil.make_archive(str(ARCHIVES[FORMAT_VERSION].with_suffix("")), "zip", folder)
