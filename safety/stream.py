"""Guards a reply while it streams."""

from dataclasses import replace
from enum import StrEnum

from safety.categories import HARMS, Action, Category
from safety.doubts import Doubt, Doubts, Opinions
from safety.moderator import Moderator
from safety.rules import Rules
from safety.scanner import Scanner
from safety.scoring import WindowScores, score_passages, score_sentences
from safety.verdict import Detection, Judged, Verdict, conclude, redact
from safety.windows import SENTENCE_END, Window


class OutputMode(StrEnum):
    WITHDRAW = "withdraw"
    """Show text at once, classify it in batches, and take the reply back if one fails."""
    HOLD = "hold"
    """Show each sentence only when it has passed."""


# A batch ends with the first sentence that ends after the shorter length, or at the longer.
_BATCH_CHARACTERS = {OutputMode.WITHDRAW: (600, 750), OutputMode.HOLD: (0, 300)}
_CONTEXT_CHARACTERS = 150
_UNSEEN_WORDS = 3


class OutputGuard:
    """What it releases and decides depends on the raw text alone, not on how that arrived.

    So after a crash, a new guard that is fed the raw text carries on exactly where the old one
    stopped. Call one method at a time; `doubts`, `check` and `finish` block while the classifier
    runs.
    """

    def __init__(self, moderator: Moderator, rules: Rules, mode: OutputMode = OutputMode.WITHDRAW):
        self._classifier = moderator.classifier if any(map(rules.heeds, HARMS)) else None
        self._rules = rules
        self._mode = OutputMode(mode)
        self._scanner = Scanner(rules)
        self._for_judge = Scanner(rules)  # which keeps pace with the batches
        self._matches: list[Detection] = []  # that it has found
        self._raw = ""
        self._classified = 0
        self._released: list[str] = []
        self._detections: list[Detection] = []
        self._scores: dict[Category, float] = {}
        self._read: dict[Window, Doubts] = {}  # batches that wait for a second opinion
        self._judged: Judged | None = None
        self.blocked = False

    @property
    def due(self) -> bool:
        """Whether `check` has anything to classify."""
        return bool(self._batches(final=False))

    @property
    def verdict(self) -> Verdict:
        verdict = conclude("reply", "".join(self._released), self._scores, self._detections)
        return replace(verdict, judged=self._judged)

    def feed(self, delta: str) -> str:
        """Returns the text that may be shown now. Runs no model."""
        self._raw += delta
        return self._release(final=False)

    def doubts(self, *, final: bool = False) -> list[Doubt]:
        """What a judge could settle before the next `check`, or with `final`, before `finish`."""
        return [doubt for each in self._batches(final=final) for doubt in self._of(each).scores]

    def check(self, opinions: Opinions | None = None) -> str:
        """Classifies what is due, and returns the text that this sets free."""
        self._classify(self._batches(final=False), opinions or {})
        return self._release(final=False)

    def finish(self, opinions: Opinions | None = None) -> str:
        self._classify(self._batches(final=True), opinions or {})
        return self._release(final=True)

    def skip_classifier(self) -> None:
        """Carries on after a ClassifierError, with lists and redaction only."""
        self._classifier = None

    def _batches(self, *, final: bool) -> list[Window]:
        if self._classifier is None or self.blocked:
            return []
        batches, start = [], self._classified
        while start < len(self._raw):
            end = self._end_from(start)
            if end > len(self._raw) and not final:
                break
            batches.append(Window(start, min(end, len(self._raw))))
            start = end
        return batches

    def _end_from(self, start: int) -> int:
        shortest, longest = _BATCH_CHARACTERS[self._mode]
        stop = SENTENCE_END.search(self._raw, start + shortest, start + longest)
        return stop.end() if stop else start + longest

    def _of(self, batch: Window) -> Doubts:
        if batch not in self._read:
            assert self._classifier is not None
            start, end = batch
            passage = Window(max(0, start - _CONTEXT_CHARACTERS), end)
            scored = score_passages(self._classifier, self._raw, [passage], end)
            if start and self._mode == OutputMode.HOLD:
                scored += score_sentences(self._classifier, self._raw, [batch], end)
            self._read[batch] = Doubts(self._redacted(scored, batch), self._rules, HARMS)
        return self._read[batch]

    def _redacted(self, scored: WindowScores, batch: Window) -> WindowScores:
        """Also less an end that may yet turn out to be a secret."""
        text, is_last = self._raw[: batch.end], self._end_from(batch.start) > batch.end
        self._matches += self._for_judge.advance(text, final=is_last)
        settled = self._for_judge.settled
        if len(text[settled:].split()) > _UNSEEN_WORDS:  # No judge clears what it has not seen.
            settled = 0
        return scored.without(text[:settled], self._matches if settled else [])

    def _classify(self, batches: list[Window], opinions: Opinions) -> None:
        for batch in batches:
            scored, found, suspicions, judged = self._of(batch).settle(opinions)
            found += suspicions
            del self._read[batch]
            # A reviewer is told of the opinion behind a finding, not of one on another part.
            self._judged = judged if found else self._judged
            for category, score in scored.highest(HARMS).items():
                self._scores[category] = max(score, self._scores.get(category, 0))
            # Part of a classified window may be on the screen already, too late to redact.
            self._record(
                [
                    Detection(span, Action.BLOCK if action == Action.REDACT else action)
                    for span, action in found
                ]
            )
            self._classified = batch.end
            if self.blocked:
                return

    def _release(self, *, final: bool) -> str:
        if self.blocked:
            return ""
        holding = self._mode == OutputMode.HOLD and self._classifier is not None
        passed = self._raw[: self._classified] if holding else self._raw
        start = self._scanner.settled
        detections = self._scanner.advance(passed, final=final)
        if self._record(detections):
            return ""
        text = redact(passed, detections, start, self._scanner.settled)
        self._released.append(text)
        return text

    def _record(self, detections: list[Detection]) -> bool:
        """Returns whether the reply is now blocked."""
        self._detections += detections
        self.blocked |= any(action == Action.BLOCK for _, action in detections)
        return self.blocked
