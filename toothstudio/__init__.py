"""ToothStudio."""
