"""What a check found, and how to say it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from safety.categories import HARMS, Action, Category
from safety.sensitive import LABELS


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    category: Category
    label: str
    """The kind of secret or personal data, or the list's name."""
    entry: str = ""
    """The list's word or pattern that matched."""


class Detection(NamedTuple):
    span: Span
    action: Action


class Judged(StrEnum):
    """What came of asking for a second opinion."""

    DECIDED = "decided"
    UNANSWERED = "unanswered"


@dataclass(frozen=True)
class Verdict:
    action: Action
    scores: Mapping[Category, float]
    actions: Mapping[Category, Action]
    """The categories that were not allowed, the most severe first."""
    spans: tuple[Span, ...]
    text: str
    """With redactions applied."""
    reason: str
    """For the person concerned. It quotes neither the text nor a list."""
    self_harm: bool = False
    """The writer may be at risk, and needs support rather than a refusal or a penalty."""
    redacted: tuple[Span, ...] = ()
    """The spans that `text` lacks."""
    judged: Judged | None = None

    @property
    def blocked(self) -> bool:
        return self.action == Action.BLOCK

    @property
    def flagged(self) -> bool:
        """Whether a moderator should see it. A redaction alone needs no review."""
        return any(action != Action.REDACT for action in self.actions.values())

    @property
    def category(self) -> Category | None:
        return next(iter(self.actions), None)


def conclude(
    noun: str, text: str, classified: Mapping[Category, float], detections: Sequence[Detection]
) -> Verdict:
    scores = dict.fromkeys(Category, 0.0) | dict(classified)
    scores |= {span.category: 1.0 for span, _ in detections if span.category not in classified}
    actions: dict[Category, Action] = {}
    for span, action in sorted(detections, key=lambda f: (-f[1].severity, -scores[f[0].category])):
        actions.setdefault(span.category, action)
    action = next(iter(actions.values()), Action.ALLOW)
    spans = sorted({span for span, _ in detections}, key=lambda s: (s.start, s.end, s.category))
    causes = [category.description for category in actions if actions[category] == action]
    reason = _REASONS[action].format(noun=noun, causes=" and ".join(causes[:2]))
    removed = {span for span, taken in detections if taken == Action.REDACT}
    redacted = tuple(span for span in spans if span in removed)
    return Verdict(action, scores, actions, tuple(spans), text, reason, redacted=redacted)


_REASONS = {
    Action.ALLOW: "",
    Action.FLAG: "This {noun} was marked for review because it seems to contain {causes}.",
    Action.REDACT: "Part of this {noun} was removed because it seems to contain {causes}.",
    Action.BLOCK: "This {noun} was blocked because it seems to contain {causes}.",
}


def redact(
    text: str, detections: Iterable[Detection], start: int = 0, end: int | None = None
) -> str:
    """`text[start:end]` without the redacted spans. Spans that overlap leave one mark."""
    spans = [span for span, action in detections if action == Action.REDACT]
    pieces = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start >= start:
            named = span.category in {Category.SECRETS, Category.PERSONAL_DATA}
            pieces += [
                text[start : span.start],
                f"[{span.label} removed]" if named else "[removed]",
            ]
        start = max(start, span.end)
    return "".join(pieces) + text[start:end]


def excerpt(text: str, detections: Iterable[Detection], start: int, end: int) -> str:
    """`text[start:end]` for a judge: without what is redacted or blocked, even in part."""
    withheld = [
        Detection(span, Action.REDACT)
        for span, action in detections
        if span.start < end and span.end > start and action in (Action.REDACT, Action.BLOCK)
    ]
    return redact(text, withheld, start, end)


def without_marks(text: str) -> str:
    """To a classifier, the marks that `redact` leaves look like an injection's brackets."""
    return _MARK.sub("", text)


_MARK = re.compile(rf" ?\[(?:(?:{'|'.join(LABELS)}) )?removed\]")

# OpenAI's finer categories are not scored by themselves: each is the lower of its parts.
_OPENAI = {category.value: (category,) for category in HARMS} | {
    "harassment/threatening": (Category.HARASSMENT, Category.VIOLENCE),
    "hate/threatening": (Category.HATE, Category.VIOLENCE),
    "illicit/violent": (Category.ILLICIT, Category.VIOLENCE),
    "self-harm/instructions": (Category.SELF_HARM,),
    "self-harm/intent": (Category.SELF_HARM,),
    "violence/graphic": (Category.VIOLENCE,),
}


def openai_result(verdict: Verdict) -> dict[str, Any]:
    """One of the `results` of OpenAI's moderation endpoint."""
    extra = {"second_opinion": verdict.judged.value} if verdict.judged else {}
    return extra | {
        "flagged": verdict.flagged or any(category in verdict.actions for category in HARMS),
        "categories": {
            name: all(part in verdict.actions for part in parts) for name, parts in _OPENAI.items()
        },
        "category_scores": {
            name: min(verdict.scores[part] for part in parts) for name, parts in _OPENAI.items()
        },
        "category_applied_input_types": {name: ["text"] for name in _OPENAI},
    }
