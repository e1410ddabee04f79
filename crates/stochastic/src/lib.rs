//! Q-Wiener processes, semigroups and SPDEs with their steppers.
