"""CBCT to numbered teeth."""
