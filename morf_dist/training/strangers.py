"""Comparisons between different people, on which a model's calibration is fitted."""

from collections.abc import Sequence

import numpy as np

from morf_dist.calibration.normalisation import Comparisons
from morf_dist.calibration.scoring import comparisons
from morf_dist.core.face import Face
from morf_dist.core.model import Model
from morf_dist.core.person import Origin
from morf_dist.core.settings import Recipe
from morf_dist.matching.fused import Fused
from morf_dist.matching.recogniser import Recogniser

Named = Sequence[tuple[str, Face]]
CALIBRATED = ("blocks", "fused")


def compare_strangers(model: Model, gallery: Named, probes: Named) -> dict[str, list[Comparisons]]:
    """Each probe against everyone else in `gallery`, for each of CALIBRATED."""
    recogniser = Recogniser(Recipe(matcher="fused"), model)
    fused = recogniser.matcher
    assert isinstance(fused, Fused)
    fused.blocks.quick = True
    photos = recogniser.photos([face for _, face in gallery], [Origin("", "")] * len(gallery))
    people = [recogniser.fitted(name, [p]) for (name, _), p in zip(gallery, photos, strict=True)]
    for_network, for_blocks = zip(
        *(fused.template(recogniser.augmented(person)) for person in people), strict=True
    )
    rows: dict[str, list[Comparisons]] = {name: [] for name in CALIBRATED}
    for name, face in probes:
        [query], [by_blocks] = fused.queries([face]), fused.blocks.queries([face])
        others = [person.name != name for person in people]
        network = fused.by_network.evidence(query.network, for_network)[others]
        blocks = fused.blocks.evidence(by_blocks, for_blocks)[others]
        rows["blocks"].append(comparisons(fused.blocks, by_blocks, blocks))
        rows["fused"].append(comparisons(fused, query, np.hstack([network, blocks])))
    return rows
