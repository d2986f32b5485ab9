"""The models that people can use, and which of them answers."""
