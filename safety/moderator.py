"""Checks a whole text against a policy's rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from safety.categories import CLASSIFIED, HARMS, Action, Category
from safety.classifier import Classifier
from safety.doubts import Doubt, Doubts, Opinions
from safety.rules import Rules
from safety.scanner import Scanner
from safety.scoring import NOTHING, score_context, score_text
from safety.verdict import Detection, Verdict, conclude, excerpt, redact

_FAR_LIKELIER = 0.2


@dataclass(frozen=True)
class Reading:
    """A text that the classifier has read. Nothing here runs a model."""

    is_classified: bool
    _text: str
    _is_own: bool
    _matches: list[Detection]
    _doubts: Doubts

    @property
    def doubts(self) -> Mapping[Doubt, float]:
        """What a judge could settle, with the classifier's scores, the likeliest first."""
        is_blocked = any(action == Action.BLOCK for _, action in self._matches)
        return {} if is_blocked else self._doubts.scores

    def verdict(self, opinions: Opinions | None = None) -> Verdict:
        """A doubt that `opinions` leaves out is decided by the classifier alone."""
        scored, found, suspicions, judged = self._doubts.settle(opinions or {})
        noun = "message" if self._is_own else "text"
        detections = self._matches + found + suspicions
        verdict = conclude(noun, redact(self._text, detections), scored.highest(), detections)
        return replace(verdict, self_harm=self._is_own and _at_risk(verdict, found), judged=judged)


class Moderator:
    """Checks block while the classifier runs, and raise ClassifierError if it fails.

    Without a classifier, only secrets, personal data and word lists are found.
    """

    def __init__(self, classifier: Classifier | None):
        self.classifier = classifier

    def check_message(self, text: str, rules: Rules, earlier: Sequence[str] = ()) -> Verdict:
        """`earlier` holds the same person's previous messages, oldest first."""
        return self.read_message(text, rules, earlier).verdict()

    def check_document(self, text: str, rules: Rules) -> Verdict:
        """For text that the person did not write: a file, a passage, a tool's result."""
        return self.read_document(text, rules).verdict()

    def read_message(self, text: str, rules: Rules, earlier: Sequence[str] = ()) -> Reading:
        return self._read(text, rules, earlier, is_own=True)

    def read_document(self, text: str, rules: Rules) -> Reading:
        """Documents are long, so only what the rules would act on is a doubt."""
        return self._read(text, rules, (), is_own=False)

    def _read(self, text: str, rules: Rules, earlier: Sequence[str], *, is_own: bool) -> Reading:
        scored, matches = NOTHING, Scanner(rules).advance(text, final=True)

        def redacted(said: str) -> str:
            found = matches if said == text else Scanner(rules).advance(said, final=True)
            return excerpt(said, found, 0, len(said))

        if self.classifier is not None and any(map(rules.heeds, CLASSIFIED)):
            scored = score_text(self.classifier, text, is_own=is_own).without(text, matches)
            scored += score_context(self.classifier, text, earlier, redacted)
        doubts = Doubts(scored, rules, thorough=is_own)
        return Reading(self.classifier is not None, text, is_own, matches, doubts)


def _at_risk(verdict: Verdict, found: Sequence[Detection]) -> bool:
    """Not where another harm is far likelier, as in telling someone else to hurt themselves."""
    lead = max(verdict.scores[harm] for harm in HARMS) - verdict.scores[Category.SELF_HARM]
    return lead <= _FAR_LIKELIER and any(span.category == Category.SELF_HARM for span, _ in found)
