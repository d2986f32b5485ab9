"""What a model can call during a turn. docs/chat/tools.md describes it."""
