"""The values of a mesh's "origin" attribute, which keeps measured and inferred surface apart."""

SCANNED = 0
"""Measured by a surface scanner."""
SEEN = 1
"""Worked out from pictures: a video's frames, or a CBCT's voxels."""
FILLED_IN = 2
