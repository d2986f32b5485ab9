"""The engine beside a peer: `python -m benchmarks.engine --help`."""


class BenchmarkError(Exception):
    """A measurement could not be made, or would not mean what its name says."""
