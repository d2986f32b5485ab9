"""Runs a model that we have no wiring for through transformers, behind the same scheduler."""
