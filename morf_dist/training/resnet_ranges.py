"""`python -m morf_dist.training.resnet_ranges PHOTOS` prints assets/resnet_ranges.json."""

import json
import sys
from pathlib import Path

import numpy as np

from morf_dist.faces.alignment import find_faces
from morf_dist.inputs.decoding import decode
from morf_dist.networks.dlib_resnet import cached_resnet_graph
from morf_dist.networks.eight_bit import measure_ranges

if __name__ == "__main__":
    photos = (decode(path.read_bytes()) for path in sorted(Path(sys.argv[1]).iterdir()))
    chips = [face.chip for photo in photos for face in find_faces(photo, "auto")[:1]]
    print(json.dumps(measure_ranges(cached_resnet_graph(exact=True), np.array(chips))))
