"""Meshes, volumes and measurements on them, in millimetres."""
