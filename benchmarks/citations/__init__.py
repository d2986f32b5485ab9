"""Measures citations on labelled replies."""
