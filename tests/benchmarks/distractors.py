"""How real and synthetic strangers score, and whether the calibration's tail holds for them."""

from contextlib import suppress
from itertools import product

import numpy as np

from morf_dist.calibration.evidence import Enrolled, evidence
from morf_dist.calibration.normalisation import COHORT
from morf_dist.calibration.scoring import Scorer
from morf_dist.core.errors import Rejected
from morf_dist.faces.alignment import main_face
from morf_dist.inputs.decoding import decode
from morf_dist.matching.recogniser import Recogniser
from morf_dist.search.contents import cohort_order

PEOPLE = 2000
SCORES = (3, 4, 5, 6)


def compare_distractors(gallery, probe_sets, executor):
    jobs = {
        (name, kind): executor.submit(figures, gallery, probe_sets[name], kind)
        for name, kind in product(probe_sets, ("real", "synthetic"))
    }
    for (name, kind), job in jobs.items():
        print(f"{name} against {kind} people: {job.result()}", flush=True)


def figures(gallery, probes, kind):
    recogniser = Recogniser(gallery.recipe, gallery.model)
    matcher, people = recogniser.matcher, distractors(gallery, kind)
    matcher.quick = True
    truths, faces = zip(*found_faces(probes), strict=True)
    queries, tables = matcher.queries(faces), []
    for start in range(0, PEOPLE, 100):
        galleries = map(recogniser.augmented, people[start : start + 100])
        tables.append(evidence(matcher, queries, [Enrolled(matcher, each) for each in galleries]))

    sample = np.array([person.photos[0].embedding for person in people[:COHORT]])
    scorer = Scorer.find(gallery.recipe.matcher, matcher, {}, sample)
    names, tops, scores = np.array([person.name for person in people]), [], []
    for truth, query, table in zip(truths, queries, np.hstack(tables), strict=True):
        strangers = table[names != truth]
        scores.append(scorer.judge(query, strangers[:COHORT], PEOPLE).scale(strangers))
        tops.append([*strangers[:, :2].max(axis=0), scores[-1].max()])
    scores = np.concatenate(scores)
    passing = {score: int((scores > score).sum()) for score in SCORES}
    return (
        f"mean top network, blocks and score {np.mean(tops, axis=0).round(2)}; "
        f"of {len(scores)} comparisons, those above each score: {passing}"
    )


def distractors(gallery, kind):
    """People whom the model has not seen, with their cohort first."""
    seen, segments = set(gallery.model.trained_on), gallery.snapshot().segments.values()
    people = [
        segment.person(at)
        for segment in map(gallery.read, segments)
        for at, name in enumerate(segment.names)
        if name not in seen and name.startswith("synthetic") == (kind == "synthetic")
    ]
    assert len(people) >= PEOPLE
    return sorted(people, key=lambda person: cohort_order(person.name))[:PEOPLE]


def found_faces(probes):
    for probe in probes:
        with suppress(Rejected):
            yield probe.subject, main_face(decode(probe.read()), "auto")
