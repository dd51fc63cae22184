"""Video to palate."""
