"""Identification: the index, the shards, their pool, and video tracks."""
