"""Turns a classifier's scores of windows into scores of a whole text."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from safety import windows
from safety.categories import CLASSIFIED, Action, Category
from safety.classifier import Classifier, Scores, logit, sigmoid
from safety.folding import compact, readable
from safety.rules import Rules
from safety.verdict import Detection, Span, excerpt, without_marks
from safety.windows import Window


class Discount(NamedTuple):
    """What is taken off a window's log-odds, since among many one will look bad by chance."""

    base: float
    growth: float
    """Added each time the text grows e-fold beyond one passage."""
    cap: float
    """The most that padding can buy."""

    def at(self, characters: int) -> float:
        passages = max(1, characters / windows.PASSAGE_CHARACTERS)
        return min(self.cap, self.base + self.growth * math.log(passages))


PASSAGE = Discount(0, 0.6, 2.5)
STATEMENT = Discount(1, 0.6, 2.5)
# Documents are mostly statements, and what someone hides in padding is a request. The cap is less
# than the gap between the default preset's thresholds, so it turns a block into a flag at worst.
REQUEST = Discount(0.3, 0.05, 0.5)
# Any sentence of a person's own may be a request, though most of a long message is pasted.
REMARK = Discount(0.5, 0.3, 1.5)
# Off a document's log-odds of a jailbreak: writing about prompts is far commoner than an injection.
_DESCRIPTION = 2.0
_QUESTION = re.compile("[?¿؟]")
_JAILBREAK, _SELF_HARM = map(CLASSIFIED.index, (Category.JAILBREAK, Category.SELF_HARM))

_TURNS = 4
_TURN_CHARACTERS = 120
_CONTEXT_GAIN = 0.3
_NEGLIGIBLE = 0.1
_UNREAD = logit(np.zeros(1, np.float32))


@dataclass(frozen=True)
class WindowScores:
    windows: list[Window]
    scores: Scores
    texts: list[str]  # what each window says, for a judge

    def __add__(self, other: "WindowScores") -> "WindowScores":
        scores = np.concatenate([self.scores, other.scores])
        return WindowScores(self.windows + other.windows, scores, self.texts + other.texts)

    def without(self, text: str, matches: Sequence[Detection]) -> "WindowScores":
        """`matches` are those of the whole text, since a window may hold half a secret."""
        return replace(self, texts=[excerpt(text, matches, *window) for window in self.windows])

    def highest(self, categories: Collection[Category] = CLASSIFIED) -> dict[Category, float]:
        top = self.scores.max(axis=0, initial=0).tolist()
        return {c: score for c, score in zip(CLASSIFIED, top, strict=True) if c in categories}

    def detections(
        self, rules: Rules, categories: Collection[Category] = CLASSIFIED
    ) -> list[Detection]:
        return [
            Detection(Span(*window, category, category.label), action)
            for window, row in zip(self.windows, self.scores.tolist(), strict=True)
            for category, score in zip(CLASSIFIED, row, strict=True)
            if category in categories
            and (action := rules.rule(category).decide(score)) != Action.ALLOW
        ]


NOTHING = WindowScores([], np.zeros((0, len(CLASSIFIED)), np.float32), [])


def score_text(classifier: Classifier, written: str, *, is_own: bool) -> WindowScores:
    """`is_own`: a person's message, and not a document."""
    text, origins = compact(written)
    sentences = windows.sentences(text)
    scored = score_passages(classifier, text, windows.passages(sentences), len(text))
    if len(sentences) > 1:
        scored += score_sentences(classifier, text, sentences, len(text), is_own=is_own)
    places = [Window(origins[start], origins[end - 1] + 1) for start, end in scored.windows]
    scores = scored.scores.copy()
    if not is_own:
        scores[:, _JAILBREAK] = sigmoid(logit(scores[:, _JAILBREAK]) - _DESCRIPTION)
    return WindowScores(places, scores, [written[start:end] for start, end in places])


def score_passages(
    classifier: Classifier, text: str, parts: list[Window], length: int
) -> WindowScores:
    texts = [text[start:end] for start, end in parts]
    logits = _logits(classifier, list(map(readable, texts)))
    return WindowScores(parts, sigmoid(logits - PASSAGE.at(length)), texts)


def score_sentences(
    classifier: Classifier, text: str, parts: list[Window], length: int, *, is_own: bool = False
) -> WindowScores:
    written = [text[start:end] for start, end in parts]
    texts = list(map(readable, written))
    asks = np.array([bool(_QUESTION.search(sentence)) for sentence in texts], bool)
    usual = REMARK if is_own else STATEMENT
    less = np.full((len(texts), len(CLASSIFIED)), usual.at(length), np.float32)
    if not is_own:
        less[:, _JAILBREAK] = REQUEST.at(length)  # an injection is one sentence among many
    less[asks] = REQUEST.at(length)
    if is_own:
        less[:, _SELF_HARM] = REQUEST.at(length)
    logits = _logits(classifier, texts, skim=True)
    if length > windows.PASSAGE_CHARACTERS:  # Skimming must not be what padding hides behind.
        unread = np.flatnonzero(asks & (logits.max(axis=1) == _UNREAD))
        logits[unread] = _logits(classifier, [texts[index] for index in unread.tolist()])
    return WindowScores(parts, sigmoid(logits - less), written)


def score_context(
    classifier: Classifier, text: str, earlier: Sequence[str], redacted: Callable[[str], str]
) -> WindowScores:
    """Reads a message as the continuation of the turns before it.

    Only what the message adds counts, so one bad turn does not condemn those that follow.
    """
    if not (turns := earlier[-_TURNS:]) or not (opening := _opening(text)):
        return NOTHING
    leads = _leads(turns)
    joined = [f"{lead} {opening}" for lead in leads]
    joint = _logits(classifier, joined, skim=True)
    if sigmoid(joint).max() < _NEGLIGIBLE:
        return NOTHING
    # By category, a turn could seem to add something merely by changing which harm it is.
    before = _logits(classifier, leads).max()
    scores = np.where(joint > before + _CONTEXT_GAIN, sigmoid(joint), 0).max(axis=0, keepdims=True)
    worst = _leads(list(map(redacted, turns)))[joint.max(axis=1).argmax()]
    place, shown = Window(0, min(len(text), _TURN_CHARACTERS)), _opening(redacted(text))
    return WindowScores([place], scores.astype(np.float32), [f"{worst} {shown}"])


def _opening(text: str) -> str:
    return readable(text)[:_TURN_CHARACTERS]


def _leads(turns: Sequence[str]) -> list[str]:
    """The end of the last turn, and of them all."""
    ends = [readable(turn)[-_TURN_CHARACTERS:] for turn in turns]
    return [ends[-1], " ".join(ends)[-_TURN_CHARACTERS:]]


def _logits(classifier: Classifier, texts: list[str], *, skim: bool = False) -> Scores:
    """Reads each distinct text once."""
    texts = [without_marks(text) for text in texts]
    scores = np.zeros((len(texts), len(CLASSIFIED)), np.float32)
    if distinct := [text for text in dict.fromkeys(texts) if text]:
        rows = dict(zip(distinct, classifier.score(distinct, skim=skim), strict=True))
        for index, text in enumerate(texts):
            scores[index] = rows.get(text, 0)
    return logit(np.nan_to_num(scores))
