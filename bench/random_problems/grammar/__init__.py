"""Families of problems. Each is drawn with a horizon of 1 and sizes of order 1, and then given units."""
