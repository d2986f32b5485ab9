"""A conversation's title until a model has written one."""

LENGTH = 60


def from_first_words(content: str) -> str:
    line = " ".join(content[: 20 * LENGTH].split())
    if len(line) <= LENGTH:
        return line
    last_space = line.rfind(" ", LENGTH // 2, LENGTH)
    return line[: last_space if last_space > 0 else LENGTH] + "…"
