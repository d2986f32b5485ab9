"""Conversations as trees of messages, and what people do with them."""
