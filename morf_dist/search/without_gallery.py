"""Describing faces, and comparing two, with a model and no gallery."""

from collections.abc import Sequence
from dataclasses import replace

from morf_dist.calibration.pairs import pair_score
from morf_dist.core.errors import Rejected, UsageError
from morf_dist.core.face import ARCFACE_POINTS, Face
from morf_dist.core.geometry import apply
from morf_dist.core.model import Model
from morf_dist.core.person import Origin
from morf_dist.core.results import Comparison, Description, Result
from morf_dist.core.settings import Align, Recipe
from morf_dist.matching.indexed import Conditions
from morf_dist.matching.network import unit_rows
from morf_dist.matching.recogniser import Recogniser
from morf_dist.networks.catalogue import open_network
from morf_dist.relighting.augmented import AugmentedGallery
from morf_dist.relighting.morf.log_field import LogField
from morf_dist.search.probes import FaceChoice, Probe, faces_of


class FaceDescriber:
    def __init__(self, model: Model) -> None:
        self._network = open_network(model.network)
        self._field = LogField(**model.part("log-field")) if model.has("log-field") else None

    def describe(self, probes: Sequence[Probe], choice: FaceChoice) -> list[Description]:
        found = (faces_of(probe, self._field, choice) for probe in probes)
        return [self._description(record, face) for each in found for record, face in each]

    def _description(self, record: Result, face: Face | None) -> Description:
        if not face:
            return Description(record.probe, error=record.error)
        landmarks = apply(face.transform, face.landmarks[ARCFACE_POINTS]).round(2)
        [embedding] = unit_rows(self._network.embed([face])).astype(float).round(7)
        return Description(
            probe=record.probe,
            box=record.box,
            landmarks=tuple(map(tuple, landmarks.tolist())),
            confidence=round(face.confidence, 4),
            quality=record.quality,
            azimuth=record.azimuth,
            elevation=record.elevation,
            directionality=record.directionality,
            embedding=tuple(embedding.tolist()),
        )


class FaceComparer:
    """Scores one photo against the other's relit gallery, as `verify` would."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._recogniser = Recogniser(Recipe(), model)

    def compare(self, first: Probe, second: Probe, align: Align, fpir: float) -> Comparison:
        if not 0 < fpir < 1:
            raise UsageError(f"the false-positive rate must lie between 0 and 1, not {fpir}")
        faces = []
        for photo in first, second:
            [(record, face)] = faces_of(photo, None, FaceChoice(align))
            if not face:
                return Comparison(error=f"{record.probe}: {record.error}")
            faces.append(face)
        # The more evenly lit one is relit, so the order of the two makes no difference.
        enrolled, probe = sorted(faces, key=lambda face: (Conditions.of(face), face.crop.tobytes()))
        matcher = self._recogniser.matcher
        score, threshold = pair_score(
            matcher, matcher.queries([probe])[0], self._relit(enrolled), fpir
        )
        return Comparison(bool(score > threshold), round(score, 5), round(threshold, 5))

    def _relit(self, face: Face) -> AugmentedGallery:
        recogniser = self._recogniser
        photos = recogniser.photos([face], [Origin("", "")])
        try:
            return recogniser.augmented(recogniser.fitted("", photos))
        except Rejected:  # Too much of it is in shadow, so it is compared as it is.
            plain = Recogniser(replace(recogniser.recipe, relight="none"), self._model)
            return plain.augmented(plain.fitted("", photos))
