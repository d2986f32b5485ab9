"""Going through long files in parts: what reading them and rewriting them have in common."""
