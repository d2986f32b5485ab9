"""The only text of people's chats that the panel shows: what a case is about."""

from dataclasses import dataclass

from chatapp.conversations.models import Message, Role, Turn
from chatapp.policies import checks, imported
from chatapp.policies.access import for_user
from chatapp.policies.models import Case


@dataclass(frozen=True)
class ExcerptLine:
    speaker: str
    text: str
    is_at_issue: bool = False


def excerpt(case: Case) -> list[ExcerptLine]:
    """Empty for a temporary chat, and once the text has been deleted.

    A reply that the person reported or appealed for comes with the message that it answers, as
    they were told. Anything else comes alone.
    """
    if not (text := text_of(case)):
        return []
    if case.kind == Case.Kind.MESSAGE:
        return [ExcerptLine(case.user.username, text, is_at_issue=True)]
    reply = ExcerptLine("Model", text, is_at_issue=True)
    is_invited = case.kind == Case.Kind.REPORT or case.appealed_at is not None
    asked = case.message.parent if case.message and is_invited else None
    if asked and asked.role == Role.USER:
        return [ExcerptLine(case.user.username, _content(asked)), reply]
    return [reply]


def text_of(case: Case) -> str:
    """Of a withdrawn reply, only the model's raw output is left. It is redacted anew."""
    if case.message and case.message.conversation.owner_id != case.user_id:
        return ""  # The chat was deleted while its turn ran, and waits to be erased.
    if case.image:
        words = "\n".join(each.fresh_text for each in case.image.passages.defer("vector"))
        return checks.scan(for_user(case.user), words).text
    if case.message is None or case.source == Case.Source.IMAGE:
        return case.text
    turn = None if case.message.content else Turn.objects.filter(reply=case.message).first()
    return checks.scan(for_user(case.user), turn.raw).text if turn else _content(case.message)


def _content(message: Message) -> str:
    return imported.redacted([message])[0].content
