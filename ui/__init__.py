"""The window. Installed as `toothstudio.ui`, so its modules import each other relatively."""
