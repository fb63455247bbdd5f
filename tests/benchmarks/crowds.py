"""Made-up people to fill a gallery beyond the real ones, and how alike the two kinds score.

A made-up person's embedding and codes blend those of three similar real people. Their crop is
the first one's, so relighting them costs what it should.
"""

import hashlib
from dataclasses import replace

import numpy as np

from morf_dist.core.person import Origin
from morf_dist.gallery.embeddings import read_embeddings
from morf_dist.gallery.segment import FULL_PHOTOS, write_segment
from morf_dist.gallery.snapshot import Change
from morf_dist.matching.network import unit_rows
from morf_dist.matching.recogniser import Recogniser

# Partners come from this share of the real people. With more, no stranger comes close enough.
NEAREST = 0.05


class Blender:
    def __init__(self, real):
        """`real` has unit embeddings."""
        self._real, centred = real, real - real.mean(axis=0)
        count = round(NEAREST * len(real))
        self._nearest = np.argpartition(-centred @ centred.T, count, axis=1)[:, :count].copy()

    def parents(self, count, random):
        """The numbers of three real people for each of `count` blends."""
        first = random.integers(len(self._real), size=(count, 1))
        others = random.integers(self._nearest.shape[1], size=(count, 2))
        return np.hstack([first, self._nearest[first, others]])

    def draw(self, count, random):
        return unit_rows(blended(self._real, self.parents(count, random)))


def blended(real, parents):
    """As far from the mean as the first parent is."""
    mean = real.mean(axis=0)
    centred = real[parents] - mean
    return mean + unit_rows(centred.sum(axis=1)) * np.linalg.norm(centred[:, :1], axis=2)


def grow(gallery, bases, people):
    """Adds blends of the people named in `bases`, until the gallery has so many `people`."""
    recogniser, latest = Recogniser(gallery.recipe, gallery.model), gallery.snapshot()
    if latest.people >= people:
        return
    network, real = recogniser.matcher.by_network, _people(gallery, bases)
    units = unit_rows(np.array([each.photos[0].embedding for each in real]))
    codes = np.vstack([each.codes for each in real]).view(np.int8)
    light_codes, blender, segments = (
        codes[:, units.shape[1] :].astype(np.float32),
        Blender(units),
        {},
    )
    for start in range(latest.people, people, FULL_PHOTOS):
        numbers, made = range(start, people)[:FULL_PHOTOS], []
        parents = blender.parents(len(numbers), np.random.default_rng(start))
        by_light = np.rint(blended(light_codes, parents)).clip(-127, 127).astype(np.int8)
        blends = zip(numbers, parents[:, 0], blended(units, parents), by_light, strict=True)
        for number, first, vector, light_code in blends:
            digest = hashlib.sha256(b"%d" % number).hexdigest()
            origin = Origin(digest[:32], digest, f"{number}-{digest[:19]}")
            photo = replace(real[first].photos[0], origin=origin, embedding=vector, picture=None)
            person = replace(real[first], name=f"made-up {number}", photos=(photo,))
            code = np.hstack([network.codes(recogniser.augmented(person)), light_code[None]])
            made.append(replace(person, codes=code.view(np.uint8)))
        info = write_segment(gallery.segments, f"{start:032x}", made, 0, [])
        segments[info.id] = info
    assert gallery.commit(latest, Change(segments))


def _people(gallery, names):
    segments = map(gallery.read, gallery.snapshot().segments.values())
    return [s.person(at) for s in segments for at, name in enumerate(s.names) if name in names]


def unit_embeddings(gallery):
    """Everybody's names and unit embeddings, for people of one photo each."""
    people = read_embeddings(gallery, ((i, i.live) for i in gallery.snapshot().segments.values()))
    return people.names, unit_rows(people.vectors)


def nearest_strangers(real, probes):
    """The probes' mean best and fifth-best cosine among equally many real people and blends.

    Blends of an eighth of the real people show what is lost when each has many blends.
    """
    random = np.random.default_rng(0)
    crowds = {
        "real": real,
        "blends": Blender(real).draw(len(real), random),
        "blends of an eighth": Blender(real[::8]).draw(len(real), random),
    }
    return {
        kind: np.sort(probes @ crowd.T, axis=1)[:, [-1, -5]].mean(axis=0).round(3)
        for kind, crowd in crowds.items()
    }
