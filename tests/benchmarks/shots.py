"""Photos that are described once, and then enrolled and searched for many times by the product."""

import pickle
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

import morf_dist
from morf_dist.core.errors import Rejected
from morf_dist.core.model import default_model
from morf_dist.core.person import Origin, Photo
from morf_dist.core.results import Result
from morf_dist.core.settings import Recipe
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.execution.in_process import InProcess
from morf_dist.faces.alignment import main_face
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.segment import write_segment
from morf_dist.gallery.snapshot import Change
from morf_dist.inputs.decoding import decode, encode
from morf_dist.inputs.sources import Entry
from morf_dist.matching.flaws import Flaws
from morf_dist.matching.fused import FusedQuery
from morf_dist.matching.indexed import Conditions
from morf_dist.matching.network import NetworkQuery, unit_rows
from morf_dist.matching.recogniser import Recogniser
from morf_dist.search.probes import Described
from morf_dist.search.searcher import Searcher
from morf_dist.search.shard import Shard

_CHUNK = 500


class Shot(NamedTuple):
    key: str
    subject: str
    columns: dict
    crop: np.ndarray
    resolution: float
    conditions: Conditions
    embeddings: dict


def described(folder, title, entries, networks, change=None):
    """A shot for each photo in which a face is found, after `change`. They are kept in `folder`."""
    shots = []
    for start in range(0, len(entries), _CHUNK):
        file = folder / f"{title}-{start:05}.pickle"
        if not file.exists():
            part = _describe(title, entries[start : start + _CHUNK], networks, change)
            file.write_bytes(pickle.dumps(part))
        shots += pickle.loads(file.read_bytes())
    return shots


def _describe(title, entries, networks, change):
    found, random = [], np.random.default_rng(0)
    for entry in entries:
        with suppress(Rejected):
            image = decode(entry.read())
            found.append((entry, main_face(change(image, random) if change else image, "auto")))
    vectors = {name: each.embed([face for _, face in found]) for name, each in networks.items()}
    return [
        Shot(
            f"{title} {entry.path}",
            entry.subject,
            dict(entry.columns),
            face.crop,
            face.resolution,
            Conditions.of(face),
            {name: rows[at] for name, rows in vectors.items()},
        )
        for at, (entry, face) in enumerate(found)
    ]


class Relit:
    """The work on a shot that depends on the model, and is the same for every network."""

    def __init__(self, model):
        self.model, self._recogniser = model, Recogniser(Recipe(matcher="blocks"), model)
        self._people, self._queries = {}, {}

    def person(self, shot):
        if shot.key not in self._people:
            photo = Photo(Origin(shot.key, ""), shot.crop, np.empty(0), shot.resolution)
            self._people[shot.key] = self._recogniser.person(shot.subject, [photo])
        return self._people[shot.key]

    def can_enrol(self, shot):
        with suppress(Rejected):
            return bool(self.person(shot))
        return False

    def query(self, shot):
        if shot.key not in self._queries:
            query = self._recogniser.matcher.query(shot.crop, shot.conditions)
            self._queries[shot.key] = query, Flaws.of(shot.crop, shot.resolution)
        return self._queries[shot.key]


class Bench:
    """A real gallery with a real searcher, whose people are quickly exchanged."""

    def __init__(self, folder, relit, name, network):
        """`network` has the options of `enroll` that choose it."""
        settings = {"model": relit.model, "align": "none", "images": False, "cluster": "none"}
        morf_dist.enroll([_anybody()], folder, **settings, **network)
        self._relit, self._name, self._numbers = relit, name, count()
        self._gallery = Gallery.open(folder)
        self._recogniser = Recogniser(Recipe(), self._gallery.model)
        self._searcher = Searcher(self._gallery, InProcess())

    def enrol_only(self, shots):
        people, gallery = list(map(self._person, shots)), self._gallery
        info = write_segment(gallery.segments, f"{next(self._numbers):032x}", people, 0, [])
        latest = gallery.snapshot()
        assert gallery.commit(latest, Change({**dict.fromkeys(latest.segments), info.id: info}))

    def identify(self, shots):
        def job(replica):
            search = self._searcher.batch_search(replica, list(map(self._probe, shots)))
            return search.identify([(at, None) for at in range(len(shots))], top_k=1, fpir=0.01)

        return self._searcher.pool.run(job)

    def verify(self, shot, name):
        def job(replica):
            [member] = replica.ask_all(Shard.find, name)
            return self._searcher.batch_search(replica, [self._probe(shot)]).verify(member, 0.01)

        return self._searcher.pool.run(job)

    def _person(self, shot):
        person = self._relit.person(shot)
        photo = replace(person.photos[0], embedding=shot.embeddings[self._name])
        person = replace(person, photos=(photo,))
        matcher = self._recogniser.matcher
        codes = matcher.by_network.codes(self._recogniser.augmented(person)).view(np.uint8)
        by_light = [person.codes] if matcher.fields[1:] else []
        return replace(person, codes=np.hstack([codes, *by_light]))

    def _probe(self, shot):
        blocks, flaws = self._relit.query(shot)
        network = NetworkQuery(shot.conditions, unit_rows(shot.embeddings[self._name]), flaws)
        query = FusedQuery(network, blocks)
        if not self._recogniser.matcher.shares(query)[1]:
            query = query._replace(blocks=None)
        return Described(Result(shot.key), shot.subject, query)


@cache
def _anybody():
    return Entry("anybody", "anybody", data=encode(synthetic_photo(default_model(), 0), "PNG"))
