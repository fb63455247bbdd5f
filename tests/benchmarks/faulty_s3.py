"""Concurrent enrol, remove and optimize on S3, through a proxy that harms their requests.

python -m tests.benchmarks.faulty_s3 --runs 200
"""

import argparse
import os
import random
import secrets
from concurrent.futures import ThreadPoolExecutor

from morf_dist.gallery.gallery import Gallery
from morf_dist.gallery.health import check
from tests.faulty_proxy import at_random
from tests.gallery.crashes import optimize_at, remove_at
from tests.gallery.kit import contents, enrol, expected, files, traces, uploads
from tests.s3 import running_server, s3_client, through_proxy


def faulty_run(store, proxy, seed):
    """The seed settles the jobs and the sequence of faults; the threads' timing is left free."""
    chance = random.Random(seed)
    people = {"Annabel": [1], "Bertrand": [2], "Cornelia": [3]}
    enrol(uploads(**{name: seeds[0] for name, seeds in people.items()}), store, images=False)
    erased = chance.choice(sorted(people))
    (erased_photo,) = people.pop(erased)

    jobs = [lambda: remove_at(store, erased), lambda: optimize_at(store)]
    for photo in (4, 5):
        name = chance.choice([*people, "Dimitrios"])
        people.setdefault(name, []).append(photo)
        jobs.append(lambda photos={name: photo}: enrol(uploads(**photos), store))
    chance.shuffle(jobs)
    proxy.plan = at_random(seed)
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(lambda job: job(), jobs))
    proxy.plan = lambda method, path: None
    proxy.land()

    # A write that lands after its segment's deletion is reported, and `optimize` sweeps it.
    health = check(Gallery.open(store))
    if health.unfinished_erasure:
        optimize_at(store)
        health = check(Gallery.open(store))
    assert health.problems == (), seed
    assert contents(store) == expected(**people), seed
    assert not traces(files(store).values(), erased, erased_photo), seed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    with running_server() as variables:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(variables)
        client = s3_client()
        with through_proxy() as proxy:
            for seed in range(options.first_seed, options.first_seed + options.runs):
                client.create_bucket(Bucket=(bucket := f"faces-{secrets.token_hex(4)}"))
                faulty_run(f"s3://{bucket}", proxy, seed)
                print(f"seed {seed}: nobody was lost, doubled or left behind", flush=True)
    print(f"{proxy.faults.total()} faults in {proxy.requests} requests: {dict(proxy.faults)}")
