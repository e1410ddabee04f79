//! Problem files and the catalogue.
