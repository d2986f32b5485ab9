"""Search and answers from files. docs/results.md reports the results."""
