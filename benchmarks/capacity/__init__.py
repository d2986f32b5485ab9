"""`hearth capacity` against a real engine under load: `python -m benchmarks.capacity --help`.

Each level is predicted before its load starts, and no constant is fitted to a load. The levels are
30%, 70% and 130% of the predicted limit, and eight people on a cache that holds four. Speculation
and the spill store are off.
"""
