"""The Python API, which `morf_dist` exports and the commands call."""
