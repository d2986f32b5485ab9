"""Images in chats and on /v1: pixels for a model that sees, and words for one that does not."""
