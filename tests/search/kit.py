"""Synthetic people to search for."""

import morf_dist
from morf_dist.core.model import default_model
from morf_dist.core.person import Origin
from morf_dist.evaluation.synthetic import synthetic_photo
from morf_dist.execution.in_process import InProcess
from morf_dist.faces.alignment import main_face
from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.segment import write_segment
from morf_dist.gallery.snapshot import Change
from morf_dist.inputs.decoding import decode, encode
from morf_dist.inputs.sources import Entry
from morf_dist.matching.recogniser import Recogniser
from morf_dist.search.searcher import Searcher

PEOPLE = 90
LIGHTS = [(10, 5), (50, 10), (-75, 0), (100, 20)]


def photo(person, light=(0, 0), name=None):
    data = encode(synthetic_photo(default_model(), person, light), "PNG")
    return Entry(f"{name or person} at {light}", name or f"p{person}", data=data)


def probes(people):
    return [photo(person, LIGHTS[person % len(LIGHTS)]) for person in people]


def enrol(people, gallery, **settings):
    """`people` are numbers, or photos."""
    photos = [each if isinstance(each, Entry) else photo(each) for each in people]
    done = morf_dist.enroll(photos, gallery, align="none", images=False, cluster="none", **settings)
    assert not done.rejects


def searcher(path, **options):
    return Searcher(Gallery.open(path), InProcess(), **options)


def store(gallery, people):
    """Adds people as they are, past enrolment's checks."""
    opened = Gallery.open(gallery)
    latest = opened.snapshot()
    info = write_segment(opened.segments, f"{latest.version:032x}", people, 0, [])
    assert opened.commit(latest, Change({info.id: info}))


def person_of(gallery, name, photos):
    opened = Gallery.open(gallery)
    recogniser = Recogniser(opened.recipe, opened.model)
    faces = [main_face(decode(each.read()), "none") for each in photos]
    origins = [Origin(each.path, f"{at:064x}") for at, each in enumerate(photos)]
    return recogniser.person(name, recogniser.photos(faces, origins))
