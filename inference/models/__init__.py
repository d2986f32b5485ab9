"""Models: their configuration, their weights, and their wiring."""
