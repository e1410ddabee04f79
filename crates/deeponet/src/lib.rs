//! Networks and DeepONets between Hilbert spaces.
