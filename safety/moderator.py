"""Checks a whole text against a policy's rules."""

from collections.abc import Sequence
from dataclasses import replace

from safety.categories import HARMS, JUDGED, Category
from safety.classifier import Classifier
from safety.judging import NOTHING, Judgement, judge_context, judge_document, judge_text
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
        judge = self._classifier_for(rules)
        return _verdict("text", text, rules, judge_document(judge, text) if judge else NOTHING)

    def _judge(self, text: str, rules: Rules, earlier: Sequence[str]) -> Judgement:
        if (judge := self._classifier_for(rules)) is None:
            return NOTHING
        return judge_text(judge, text) + judge_context(judge, text, earlier)

    def _classifier_for(self, rules: Rules) -> Classifier | None:
        return self.classifier if any(map(rules.heeds, JUDGED)) else None


def _verdict(noun: str, text: str, rules: Rules, judgement: Judgement) -> Verdict:
    findings = Scanner(rules).advance(text, final=True) + judgement.findings(rules)
    return conclude(noun, redact(text, findings), judgement.highest(), findings)


def _at_risk(verdict: Verdict) -> bool:
    """Not where another harm is far likelier, as in telling someone else to hurt themselves."""
    lead = max(verdict.scores[harm] for harm in HARMS) - verdict.scores[Category.SELF_HARM]
    return Category.SELF_HARM in verdict.actions and lead <= _FAR_LIKELIER
