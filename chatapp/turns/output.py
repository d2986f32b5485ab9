"""Stage: decide what of the model's output the person sees."""


def release(raw: str, released: str) -> str:
    """What to add to `released` for a new piece of output. A reply opens with no blank lines."""
    return raw if released else raw.lstrip("\n")
