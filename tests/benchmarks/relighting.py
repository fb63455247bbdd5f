"""Measures relit images and the reading of light on held-out people, for docs/relighting.md.

python -m tests.benchmarks.relighting FACES PICTURE.png
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from morf_dist.core.lights import directions, nearest, obliquity
from morf_dist.core.model import Model, default_model
from morf_dist.core.training import TrainingSet
from morf_dist.faces.alignment import main_face
from morf_dist.inputs.decoding import decode
from morf_dist.inputs.sources import list_source
from morf_dist.relighting.morf.base import WARP_SIZE
from morf_dist.relighting.morf.log_form import LogMorf
from morf_dist.relighting.morf.paper_form import Morf
from morf_dist.relighting.pictures import save_picture, sheet
from morf_dist.training.photos import read_lit_person

FIVE_LIGHTS = np.array([(0, 0), (50, 0), (-50, 0), (0, 45), (0, -35)])
BANDS = ((25.5, 52), (52, 78), (78, 180))
LAMP_SHARES = (1, 0.5)


def yale_people(faces):
    photos = defaultdict(list)
    for entry in list_source(f"{faces}/yale_b", labelled=True):
        photos[entry.subject].append(entry)
    return [read_lit_person(name, own, "none", probes=0).lit for name, own in photos.items()]


def relighters(people):
    model = Morf.learn(TrainingSet(people, people[0].crops[:0]), Model())
    return Morf(model), LogMorf(model)


def renderings(person, morf, log):
    """The person under their own lights, by each method; and which lights were not inputs."""
    given = [nearest(person.lights, light)[0] for light in FIVE_LIGHTS]
    photo, lights = person.frontal, person.lights
    one, five = morf.fit(photo[None]).state, morf.fit(person.crops[given])
    mean = np.where(np.arange(len(one)) < WARP_SIZE + 2, one, 0)
    images = {
        "the photo as it is": np.repeat(photo[None], len(lights), axis=0),
        "morf, mean field": morf.render(photo, mean, lights),
        "morf, one photo": morf.render(photo, one, lights),
        "morf, five photos": morf.render(person.crops[given[five.photo]], five.state, lights),
        "morf-log": log.render(photo, log.fit(photo[None]).state, lights),
    }
    return images, ~np.isin(np.arange(len(lights)), given)


def correlations(first, second):
    first, second = (x.reshape(len(x), -1) - x.mean(axis=(1, 2))[:, None] for x in (first, second))
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return np.vecdot(first, second) / (lengths + 1e-9)


def light_readings(person, field):
    """For each photo, as it is and with ambient light: its angle, the error, the directionality."""
    ambient = person.crops.mean(axis=0)
    for share in LAMP_SHARES:
        for crop, light in zip(person.crops, person.lights, strict=True):
            fill = (1 / share - 1) * crop.mean() / ambient.mean()
            reading = field.read_light(crop + fill * ambient)
            cosine = min(directions(reading.light) @ directions(light), 1)
            yield share, obliquity(light), np.degrees(np.arccos(cosine)), reading.directionality


def report_lights(rows, faces):
    shares, angles, errors, directionalities = np.transpose(rows)
    for share in LAMP_SHARES:
        for low, high in ((-1, 180), (-1, 78), (78, 180)):
            chosen = (shares == share) & (low < angles) & (angles <= high)
            print(
                f"Lamp's share {share}, {max(low, 0)} to {high} degrees: mean error "
                f"{errors[chosen].mean():.1f}, directionality {directionalities[chosen].mean():.2f}"
            )
    field, files = LogMorf(default_model()).field, Path(faces).glob("lfw_colour/*/*.jpg")
    readings = [field.read_light(main_face(decode(f.read_bytes()), "auto").crop) for f in files]
    print(
        f"Colour LFW: {sum(obliquity(r.light) > 70 for r in readings)} of {len(readings)} beyond "
        f"70 degrees, mean directionality {np.mean([r.directionality for r in readings]):.2f}"
    )


def main(faces, picture):
    people, table, pictures, readings = yale_people(faces), defaultdict(list), [], []
    for fold in (0, 1):
        morf, log = relighters(people[fold::2])
        for at, person in enumerate(people[1 - fold :: 2]):
            images, unseen = renderings(person, morf, log)
            readings += light_readings(person, log.field)
            angles = obliquity(person.lights)
            bands = [unseen & (low < angles) & (angles <= high) for low, high in BANDS]
            for method, relit in images.items():
                scores = correlations(relit, person.crops)
                table[method].append([scores[band].mean() for band in bands])
            if at == 0:
                for row in (person.crops, images["morf, one photo"], images["morf-log"]):
                    pictures += list(row[::6][:10])
    print("Mean correlation with the real photo, on subsets 3, 4 and 5; gain over the mean field")
    for method, rows in table.items():
        gain = np.subtract(rows, table["morf, mean field"]).mean(axis=1)
        error = gain.std(ddof=1) / np.sqrt(len(gain))
        print(f"{method:20} {np.mean(rows, axis=0).round(3)} {gain.mean():+.4f} +- {error:.4f}")
    report_lights(readings, faces)
    save_picture(picture, sheet(pictures, 10))


if __name__ == "__main__":
    main(*sys.argv[1:])
