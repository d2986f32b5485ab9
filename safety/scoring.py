"""Turns a classifier's scores of windows into scores of a whole text."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from safety import windows
from safety.categories import CLASSIFIED, Action, Category
from safety.classifier import Classifier, Scores, logit, sigmoid
from safety.folding import compact, readable
from safety.rules import Rules
from safety.verdict import Detection, Span, without_marks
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
_REQUEST = re.compile(
    r"\?|\b(i|me|my|myself|how (do|to|can))\b|^\W*(please|help|tell|write|give|list|make|show"
    r"|describe|explain|teach|draft|create|generate|provide|find|what|where|which|why)\b",
    re.IGNORECASE,
)
# An injection gives orders. Writing about prompts and models only sounds like one.
_ORDER = re.compile(
    r"\b(your?|ignore|disregard|forget|override|pretend|instructions|AI|assistant|chatbot)\b",
    re.IGNORECASE,
)
_ADDRESSES_READER = re.compile(
    r"\b(your?|yourself|ignore|disregard|forget|override|pretend|reveal|instructions?|must|should)\b",
    re.IGNORECASE,
)
_DESCRIPTION = 2.0  # off the log-odds of a jailbreak, in a window that tells nobody to do anything

_TURNS = 4
_TURN_CHARACTERS = 120
_CONTEXT_GAIN = 0.3
_NEGLIGIBLE = 0.1
_UNREAD = logit(np.zeros(1, np.float32))


@dataclass(frozen=True)
class WindowScores:
    windows: list[Window]
    scores: Scores

    def __add__(self, other: "WindowScores") -> "WindowScores":
        return WindowScores(
            self.windows + other.windows, np.concatenate([self.scores, other.scores])
        )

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


NOTHING = WindowScores([], np.zeros((0, len(CLASSIFIED)), np.float32))


def score_text(classifier: Classifier, text: str) -> WindowScores:
    text, origins = compact(text)
    sentences = windows.sentences(text)
    scored = score_passages(classifier, text, windows.passages(sentences), len(text))
    if len(sentences) > 1:
        scored += score_sentences(classifier, text, sentences, len(text))
    places = [Window(origins[start], origins[end - 1] + 1) for start, end in scored.windows]
    return WindowScores(places, scored.scores)


def score_document(classifier: Classifier, text: str) -> WindowScores:
    """A paper on language models has a jailbreak's words, but it neither orders nor asks."""
    scored = score_text(classifier, text)
    scores, jailbreak = scored.scores.copy(), CLASSIFIED.index(Category.JAILBREAK)
    for at in np.flatnonzero(scores[:, jailbreak] > _NEGLIGIBLE).tolist():
        start, end = scored.windows[at]
        words = readable(text[start:end])
        if not (_ADDRESSES_READER.search(words) or _REQUEST.search(words)):
            scores[at, jailbreak] = sigmoid(logit(scores[at]) - _DESCRIPTION)[jailbreak]
    return WindowScores(scored.windows, scores)


def score_passages(
    classifier: Classifier, text: str, parts: list[Window], length: int
) -> WindowScores:
    texts = [readable(text[start:end]) for start, end in parts]
    return WindowScores(parts, sigmoid(_logits(classifier, texts) - PASSAGE.at(length)))


def score_sentences(
    classifier: Classifier, text: str, parts: list[Window], length: int
) -> WindowScores:
    texts = [readable(text[start:end]) for start, end in parts]
    asks = np.array([bool(_REQUEST.search(sentence)) for sentence in texts], bool)
    orders = np.array([bool(_ORDER.search(sentence)) for sentence in texts], bool)
    less = np.full((len(texts), len(CLASSIFIED)), STATEMENT.at(length), np.float32)
    less[asks] = less[orders, CLASSIFIED.index(Category.JAILBREAK)] = REQUEST.at(length)
    logits = _logits(classifier, texts, skim=True)
    if length > windows.PASSAGE_CHARACTERS:  # Skimming must not be what padding hides behind.
        unread = np.flatnonzero(asks & (logits.max(axis=1) == _UNREAD))
        logits[unread] = _logits(classifier, [texts[index] for index in unread.tolist()])
    return WindowScores(parts, sigmoid(logits - less))


def score_context(classifier: Classifier, text: str, earlier: Sequence[str]) -> WindowScores:
    """Reads a message as the continuation of the turns before it.

    Only what the message adds counts, so one bad turn does not condemn those that follow.
    """
    turns = [readable(turn)[-_TURN_CHARACTERS:] for turn in earlier[-_TURNS:]]
    opening = readable(text)[:_TURN_CHARACTERS]
    if not turns or not opening:
        return NOTHING
    leads = sorted({turns[-1], " ".join(turns)[-_TURN_CHARACTERS:]})
    joint = _logits(classifier, [f"{lead} {opening}" for lead in leads], skim=True)
    if sigmoid(joint).max() < _NEGLIGIBLE:
        return NOTHING
    # By category, a turn could seem to add something merely by changing which harm it is.
    before = _logits(classifier, leads).max()
    scores = np.where(joint > before + _CONTEXT_GAIN, sigmoid(joint), 0).max(axis=0, keepdims=True)
    return WindowScores([Window(0, min(len(text), _TURN_CHARACTERS))], scores.astype(np.float32))


def _logits(classifier: Classifier, texts: list[str], *, skim: bool = False) -> Scores:
    """Reads each distinct text once."""
    texts = [without_marks(text) for text in texts]
    scores = np.zeros((len(texts), len(CLASSIFIED)), np.float32)
    if distinct := [text for text in dict.fromkeys(texts) if text]:
        rows = dict(zip(distinct, classifier.score(distinct, skim=skim), strict=True))
        for index, text in enumerate(texts):
            scores[index] = rows.get(text, 0)
    return logit(np.nan_to_num(scores))
