"""Checks a whole text against a policy's rules."""

from collections.abc import Sequence
from dataclasses import replace

from safety.categories import HARMS, JUDGED, Category
from safety.classifier import Classifier
from safety.judging import NOTHING, Judgement, judge_context, judge_text
from safety.rules import Rules
from safety.scanner import Scanner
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
        verdict = _verdict("message", text, rules, self._judge(text, rules, earlier))
        return replace(verdict, self_harm=_at_risk(verdict))

    def check_document(self, text: str, rules: Rules) -> Verdict:
        """For text that the person did not write: a file, a passage, a tool's result."""
        return _verdict("text", text, rules, self._judge(text, rules, ()))

    def _judge(self, text: str, rules: Rules, earlier: Sequence[str]) -> Judgement:
        if self.classifier is None or not any(map(rules.heeds, JUDGED)):
            return NOTHING
        return judge_text(self.classifier, text) + judge_context(self.classifier, text, earlier)


def _verdict(noun: str, text: str, rules: Rules, judgement: Judgement) -> Verdict:
    findings = Scanner(rules).advance(text, final=True) + judgement.findings(rules)
    return conclude(noun, redact(text, findings), judgement.highest(), findings)


def _at_risk(verdict: Verdict) -> bool:
    """Not where another harm is far likelier, as in telling someone else to hurt themselves."""
    lead = max(verdict.scores[harm] for harm in HARMS) - verdict.scores[Category.SELF_HARM]
    return Category.SELF_HARM in verdict.actions and lead <= _FAR_LIKELIER
