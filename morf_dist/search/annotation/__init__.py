"""Copies of photos and videos with a box and a name on each face."""
