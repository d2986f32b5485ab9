"""The part of a model that one rank holds."""

from dataclasses import dataclass


class IndivisibleError(Exception):
    """The message names what cannot be divided, such as "6 attention heads"."""


@dataclass(frozen=True)
class Share:
    """One of `parts` of each of its layers. The default is the whole model."""

    index: int = 0
    parts: int = 1
    layers: range | None = None
    has_ends: bool = True  # the embedding and the head

    def holds(self, layer: int) -> bool:
        return self.layers is None or layer in self.layers

    def even(self, count: int, what: str) -> range:
        if count % self.parts:
            raise IndivisibleError(f"{count} {what}")
        return cut(count, self.index, self.parts)

    def even_or_copied(self, count: int, what: str) -> range:
        """Ranks that outnumber them each hold a copy of one."""
        if self.parts % count:
            return self.even(count, what)
        return range(first := self.index * count // self.parts, first + 1)

    def some(self, count: int, what: str, unit: int = 1) -> range:
        if count < self.parts:
            raise IndivisibleError(f"{count} {what}")
        return cut(count, self.index, self.parts, unit)


def cut(size: int, index: int, parts: int, unit: int = 1) -> range:
    """At multiples of `unit` if there are enough. Later parts get what is left over."""
    if size < unit * parts:
        unit = 1
    start, stop = (size // unit * at // parts * unit for at in (index, index + 1))
    return range(start, size if index == parts - 1 else stop)
