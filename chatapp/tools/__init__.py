"""What a model can call during a turn. docs/tools.md describes it."""
