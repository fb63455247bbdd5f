"""What the two forms of MoRF have in common."""

import numpy as np

from morf_dist.core.arrays import Array
from morf_dist.core.errors import Rejected
from morf_dist.core.lights import obliquity
from morf_dist.core.model import Model, halved
from morf_dist.core.training import TrainingSet
from morf_dist.relighting.morf.base import morphable_model, shape_free_people, with_morphable_model
from morf_dist.relighting.morf.log_field import LogField, learn_log_field
from morf_dist.relighting.relighter import Relighter

# Past both of these, half of the face is lost in shadow and no relighting brings it back.
MOST_OBLIQUITY, MOST_HARSHNESS = 77, 0.7


class MorfForm(Relighter):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.morphable = morphable_model(model)
        self.field = LogField(**model.part("log-field"))

    @classmethod
    def learn(cls, training: TrainingSet, model: Model) -> Model:
        if model.has("log-field"):
            return model
        model = with_morphable_model(training, model)
        field = learn_log_field(shape_free_people(training, model))
        return model.with_part("log-field", halved(field))

    def most_frontal(self, crops: Array) -> int:
        """The photo that correspondence is found on, and that is relit."""
        readings = [self.field.read_light(crop) for crop in crops]
        best = int(np.argmin([reading.harshness for reading in readings]))
        angle = obliquity(readings[best].light)
        if angle > MOST_OBLIQUITY and readings[best].harshness > MOST_HARSHNESS:
            raise Rejected(
                f"the face is lit from about {angle:.0f} degrees to the side and is mostly in "
                "shadow; enrol a photo that is lit more from the front"
            )
        return best
