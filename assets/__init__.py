"""Icons, theme and demo inputs."""
