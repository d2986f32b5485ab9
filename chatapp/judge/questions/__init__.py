"""Each module here holds one `QUESTION`, with its labelled examples in NAME.jsonl beside it.

The examples are model-written and model-labelled.
"""

import pkgutil
from importlib import import_module

from chatapp.judge.question import Question


def every() -> list[Question]:
    """The most urgent first."""
    modules = (import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return sorted((module.QUESTION for module in modules), key=lambda each: (each.order, each.name))
