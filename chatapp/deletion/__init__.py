"""Deleting what is too large for one transaction: hidden at once, and erased in small steps."""
