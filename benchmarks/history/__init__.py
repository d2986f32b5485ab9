"""How well a long conversation keeps its facts, its cache and its speed."""
