"""Measurements of speed, memory and quality. docs/performance.md describes them."""
