"""Morphable Reflectance Fields (Kumar, Jones and Marks, CVPR 2010)."""
