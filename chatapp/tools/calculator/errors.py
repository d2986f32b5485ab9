from chatapp.tools.errors import ToolError


class ExpressionError(ToolError):
    """The text is no expression, as opposed to one that has no value."""


class AmbiguityError(ToolError):
    """The text is an expression in more than one way."""
