"""Trains the moderation head, and measures it on text that it was not trained on."""
