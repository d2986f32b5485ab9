"""Equations as LaTeX, from each notation that documents keep them in."""
