"""Illumination cones (Georghiades, Kriegman and Belhumeur, 1998)."""
