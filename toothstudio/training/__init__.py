"""Simulators and the training loop. No pipeline imports this package."""
