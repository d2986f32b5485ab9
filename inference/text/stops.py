"""Finds strings in text that arrives in pieces."""

from collections.abc import Sequence


class StopFinder:
    """Passes text on up to the first stop string, holding back what may be the start of one."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = [stop for stop in stops if stop]
        self.found = False
        self.held = ""  # once one is found: the stop string and what came after it

    def feed(self, text: str) -> str:
        text = self.held + text
        # The one that ends first wins, so that the result does not depend on the pieces.
        matches = [(at + len(stop), at) for stop in self._stops if (at := text.find(stop)) >= 0]
        self.found = bool(matches)
        cut = min(matches)[1] if matches else self._first_possible_start(text)
        self.held = text[cut:]
        return text[:cut]

    def flush(self) -> str:
        """The held text, when no more will come."""
        if self.found:
            return ""
        text, self.held = self.held, ""
        return text

    def _first_possible_start(self, text: str) -> int:
        first = len(text)
        for stop in self._stops:
            at = text.find(stop[0], max(len(text) - len(stop), 0), first)
            while at >= 0 and not stop.startswith(text[at:]):
                at = text.find(stop[0], at + 1, first)
            first = first if at < 0 else at
        return first
