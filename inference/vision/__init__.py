"""Images in a prompt: from a data URL to tiles, and from tiles to embeddings."""
