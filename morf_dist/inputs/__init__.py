"""Folders, tables, images, video, cameras and watched folders."""
