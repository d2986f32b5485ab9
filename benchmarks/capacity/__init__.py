"""`hearth capacity` against a real engine under load: `python -m benchmarks.capacity --help`."""
