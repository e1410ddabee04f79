"""Problems drawn at random, with truths from outside the solver.

`grammar` draws a problem, `truths` solves it with NumPy and SciPy, `problem` pairs the two, and
`calibration` judges the solver's error bars on them.
"""
