"""Run with `python -m unittest discover --start-directory bench`."""
