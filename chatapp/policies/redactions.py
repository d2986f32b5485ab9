"""What a policy would remove from a text, for its author to see before they send it."""

from chatapp.conversations.values import Value
from chatapp.policies import checks
from chatapp.policies.models import Policy
from chatapp.policies.opinions import SecondOpinion
from safety import Action, Verdict
from safety.categories import CLASSIFIED
from safety.sensitive import SENSITIVE

_AROUND = 40  # characters


class Redaction(Value):
    label: str  # such as "password"
    text: str
    before: str  # on the same line
    after: str


async def preview(policy: Policy, text: str, second: SecondOpinion) -> list[Redaction]:
    """As in a turn, the classifier reads what the patterns have left. Nothing is stored."""
    scanned = await checks.scanned(policy, text)
    found = _of(text, scanned)
    if any(policy.rules.rule(category).action == Action.REDACT for category in CLASSIFIED):
        found += _of(scanned.text, await checks.message(policy, scanned.text, second=second))
    return found


def _of(text: str, verdict: Verdict) -> list[Redaction]:
    """Spans that overlap are one, as they leave one mark. No list is named."""
    pieces: list[tuple[int, int, str]] = []
    for span in verdict.redacted:
        if pieces and span.start < pieces[-1][1]:
            start, end, label = pieces.pop()
            pieces.append((start, max(end, span.end), label))
        else:
            label = span.label if span.category in SENSITIVE else span.category.description
            pieces.append((span.start, span.end, label))
    return [
        Redaction(
            label=label,
            text=text[start:end],
            before=text[max(start - _AROUND, 0) : start].rpartition("\n")[2],
            after=text[end : end + _AROUND].partition("\n")[0],
        )
        for start, end, label in pieces
    ]
