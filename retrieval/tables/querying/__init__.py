"""Exact queries of a stored table."""
