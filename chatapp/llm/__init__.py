"""Talking to models: the engine's clients, model cards, token counts and the embedder."""
