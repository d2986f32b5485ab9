"""Measurements of speed, memory and quality. docs/results.md has their figures."""
