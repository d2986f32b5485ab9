"""Checks a whole text against a policy's rules."""

from collections.abc import Sequence
from dataclasses import replace

from safety.categories import CLASSIFIED, HARMS, Category
from safety.classifier import Classifier
from safety.rules import Rules
from safety.scanner import Scanner
from safety.scoring import NOTHING, WindowScores, score_context, score_document, score_text
from safety.verdict import Verdict, conclude, redact

_FAR_LIKELIER = 0.2


class Moderator:
    """Checks block while the classifier runs, and raise ClassifierError if it fails.

    Without a classifier, only secrets, personal data and word lists are found.
    """

    def __init__(self, classifier: Classifier | None):
        self.classifier = classifier

    def check_message(self, text: str, rules: Rules, earlier: Sequence[str] = ()) -> Verdict:
        """`earlier` holds the same person's previous messages, oldest first."""
        verdict = _verdict("message", text, rules, self._classify(text, rules, earlier))
        return replace(verdict, self_harm=_at_risk(verdict))

    def check_document(self, text: str, rules: Rules) -> Verdict:
        """For text that the person did not write: a file, a passage, a tool's result."""
        classifier = self._classifier_for(rules)
        return _verdict(
            "text", text, rules, score_document(classifier, text) if classifier else NOTHING
        )

    def _classify(self, text: str, rules: Rules, earlier: Sequence[str]) -> WindowScores:
        if (classifier := self._classifier_for(rules)) is None:
            return NOTHING
        return score_text(classifier, text) + score_context(classifier, text, earlier)

    def _classifier_for(self, rules: Rules) -> Classifier | None:
        return self.classifier if any(map(rules.heeds, CLASSIFIED)) else None


def _verdict(noun: str, text: str, rules: Rules, scored: WindowScores) -> Verdict:
    detections = Scanner(rules).advance(text, final=True) + scored.detections(rules)
    return conclude(noun, redact(text, detections), scored.highest(), detections)


def _at_risk(verdict: Verdict) -> bool:
    """Not where another harm is far likelier, as in telling someone else to hurt themselves."""
    lead = max(verdict.scores[harm] for harm in HARMS) - verdict.scores[Category.SELF_HARM]
    return Category.SELF_HARM in verdict.actions and lead <= _FAR_LIKELIER
