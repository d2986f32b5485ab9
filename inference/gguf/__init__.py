"""Models in GGUF files, made to look like the checkpoints that they were converted from."""
