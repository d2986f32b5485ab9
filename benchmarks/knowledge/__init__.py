"""Search and answers from files. docs/knowledge.md reports the results."""
