"""Compares the engine with transformers on a model's real weights."""
