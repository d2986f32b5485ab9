"""The only text of people's chats that the panel shows: a case's own, and what led up to it."""

from dataclasses import dataclass

from chatapp.conversations import tree
from chatapp.conversations.models import Role
from chatapp.policies import checks
from chatapp.policies.access import for_user
from chatapp.policies.models import Case
from chatapp.turns.models import Turn

_BEFORE = 2 * checks.CONTEXT_TURNS  # messages: as far back as the classifier read


@dataclass(frozen=True)
class Line:
    speaker: str
    text: str
    is_at_issue: bool = False


def excerpt(case: Case) -> list[Line]:
    """Empty for a temporary chat, and once the conversation has been deleted."""
    if case.message is None:
        speaker = "Model" if case.kind == Case.Kind.REPLY else case.user.username
        return [Line(speaker, case.text, is_at_issue=True)] if case.text else []
    *before, last = tree.branch(case.message.id, _BEFORE + 1)
    speakers = {Role.USER.value: case.user.username, Role.ASSISTANT.value: "Model"}
    lines = [Line(speakers[m.role], m.content) for m in before if m.content]
    return [*lines, Line(speakers[last.role], text_of(case), is_at_issue=True)]


def text_of(case: Case) -> str:
    """Of a withdrawn reply, only the model's raw output is left. It is redacted anew."""
    if case.message is None:
        return case.text
    turn = None if case.message.content else Turn.objects.filter(reply=case.message).first()
    return checks.scan(for_user(case.user), turn.raw).text if turn else case.message.content
