//! Deep backward dynamic programming for Kolmogorov equations on a Hilbert space.
