"""A seeded drill of faults, for docs/faults.md."""
