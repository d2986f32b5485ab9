"""Facts that a person saves for all of their conversations."""
