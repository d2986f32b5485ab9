"""How well a model chooses tools and writes their arguments."""
