"""The Zarr gallery: segments, commits and erasure."""
