"""What moderators' verdicts say about the rules."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Count, QuerySet

from chatapp.policies.models import Case
from safety import Action, Category, Rules

_PREVIEWED = 5000  # the newest


@dataclass(frozen=True)
class Accuracy:
    reviewed: int = 0
    mistakes: int = 0

    @property
    def false_positive_rate(self) -> float | None:
        return self.mistakes / self.reviewed if self.reviewed else None

    def __str__(self) -> str:
        if self.false_positive_rate is None:
            return "no verdicts yet"
        return f"{self.false_positive_rate:.0%} ({self.mistakes} of {self.reviewed})"


@dataclass(frozen=True)
class Treatment:
    """How many reviewed cases get an action, by the saved rules and by the proposed ones."""

    action: Action
    confirmed_now: int
    confirmed_then: int
    mistakes_now: int
    mistakes_then: int


def reviewed() -> QuerySet[Case]:
    """Reports and cool-downs are not the classifier's findings, and are left out."""
    findings = Case.objects.filter(kind__in=(Case.Kind.MESSAGE, Case.Kind.REPLY))
    return findings.exclude(outcome=Case.Outcome.OPEN)


def accuracy(**filters: object) -> Accuracy:
    rows = reviewed().filter(**filters).values_list("outcome").annotate(Count("pk"))
    counts = dict(rows.order_by())
    return Accuracy(sum(counts.values()), counts.get(Case.Outcome.MISTAKE, 0))


def preview(saved: Rules, proposed: Rules) -> list[Treatment]:
    """From stored scores, so no text is read. Cases from word lists have no threshold to move."""
    scored = reviewed().exclude(category=Category.WORD_LIST).order_by("-created_at")
    now: Counter[tuple[Action, str]] = Counter()
    then: Counter[tuple[Action, str]] = Counter()
    for outcome, stored in scored.values_list("outcome", "scores")[:_PREVIEWED]:
        scores = {Category(name): score for name, score in stored.items()}
        now[saved.decide(scores), outcome] += 1
        then[proposed.decide(scores), outcome] += 1
    right, wrong = Case.Outcome.CONFIRMED, Case.Outcome.MISTAKE
    return [
        Treatment(a, now[a, right], then[a, right], now[a, wrong], then[a, wrong])
        for a in reversed(Action)
    ]
