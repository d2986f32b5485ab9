class ToolError(Exception):
    """A call did not work. The model and the person both read why, and what would work."""
