//! Maps on a Hilbert space as differentiable expression graphs.
