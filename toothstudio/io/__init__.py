"""Readers and writers for scans, videos and meshes."""
