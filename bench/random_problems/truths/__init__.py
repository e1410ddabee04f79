"""Classical solvers for u(0, start). Each has the horizon 1, and measures its own doubt."""
