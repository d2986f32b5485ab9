"""The retrieval stage of a turn."""
