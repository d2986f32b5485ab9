"""The public API, as OpenAI specifies it."""
