"""The checks of `doctor` that need no model. None imports NumPy into the main process."""
