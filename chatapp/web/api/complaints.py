"""Pydantic's complaints about a request or a socket message, in a person's words."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from chatapp.base.errors import InvalidError, NotFoundError, RefusalError, TooLongError

Problem = Mapping[str, Any]

_MOST = 5

# What a field is called where its name, with spaces for underscores, would not do.
_SUBJECTS = {
    "after": "the place to continue from",
    "approve": "the decision",
    "archived": "the choice to archive",
    "before": "the place to continue from",
    "body": "the request",
    "content": "the message",
    "conversation_id": "the chat's id",
    "cursor": "the place to continue from",
    "download": "the choice to download",
    "email": "the mail address",
    "enabled": "the switch",
    "file_ids": "the list of files",
    "files": "the choice to include files",
    "group_ids": "the list of groups",
    "ids": "the list of knowledge bases",
    "if_exists": "the choice for a file of the same name",
    "if_unsent": "the choice to keep a sent file",
    "instructions": "the text of the instructions",
    "is_admin": "the choice to make an admin",
    "limit": "the size of a page",
    "max_tokens": "the longest reply, in tokens,",
    "message_id": "the message's id",
    "messages": "the list of messages",
    "next": "the page to return to",
    "parent_id": "the id of the message before",
    "payload": "the request",
    "pinned": "the choice to pin",
    "project_id": "the project's id",
    "public": "the choice to make the link public",
    "public_shares": "the choice to allow public links",
    "q": "the search",
    "query": "the search",
    "settings": "the group of settings",
    "skip_lost_bases": "the choice to go on without a lost knowledge base",
    "start": "the place to continue from",
    "think": "the choice to think",
    "token": "the link",
    "top_p": "the top-p value",
    "vector_store_ids": "the list of knowledge bases",
}

# By pydantic's type of error, or that type's first word. The braces take its context.
_RULES = {
    "missing": "is missing",
    "string_too_long": "can have at most {max_length:,} characters",
    "string_too_short": "is too short",
    "string_pattern_mismatch": "is not one that Hearth knows",
    "too_long": "can have at most {max_length:,} entries",
    "too_short": "has too few entries",
    "greater_than": "must be more than {gt:,.12g}",
    "greater_than_equal": "must be at least {ge:,.12g}",
    "less_than": "must be less than {lt:,.12g}",
    "less_than_equal": "can be at most {le:,.12g}",
    "literal_error": "must be {expected}",
    "enum": "must be {expected}",
    "union_tag_invalid": "has a type, {tag!r:.50}, that is not one of {expected_tags}",
    "union_tag_not_found": "does not say what type it is",
    "string": "must be text",
    "int": "must be a whole number",
    "float": "must be a number",
    "finite": "must be a number",
    "bool": "must be true or false",
    "list": "must be a list",
    "model": "must be a JSON object",
    "dict": "must be a JSON object",
    "uuid": "is not a valid UUID",
}


def refusal_for(problems: Iterable[Problem]) -> RefusalError:
    sentences = []
    for problem in list(problems)[:_MOST]:
        place = list(problem["loc"])
        if place[:1] == ["path"]:
            return NotFoundError("There is nothing with this id.")
        sentence = f"{_subject(place)} {_rule(problem)}."
        sentences.append(sentence[0].upper() + sentence[1:])
        if place[-1:] == ["content"] and problem["type"] in ("string_too_long", "too_long"):
            return TooLongError(sentences[-1])
    return InvalidError(" ".join(dict.fromkeys(sentences)))


def fields_at_fault(problems: Iterable[Problem]) -> str:
    """Their exact names, as in `settings.top_p, file_ids.2`, for a header that programs read."""
    names = []
    for problem in list(problems)[:_MOST]:
        source, *place = problem["loc"]
        # Within a body, the first name is that of the view's own argument.
        name = ".".join(map(str, place[1:] if source == "body" else place)) or source
        names.append(quote(name[:100], errors="replace"))
    return ", ".join(dict.fromkeys(names))


def _subject(place: list[str | int]) -> str:
    name = next((part for part in reversed(place) if isinstance(part, str)), "body")
    subject = _SUBJECTS.get(name, f"the {name.replace('_', ' '):.50}")
    return f"an entry in {subject}" if place and isinstance(place[-1], int) else subject


def _rule(problem: Problem) -> str:
    kind, context = problem["type"], problem.get("ctx", {})
    if kind == "value_error":  # Our own validators finish the sentence: "must not be empty".
        own = str(context.get("error", ""))
        return own if own[:1].islower() else "is not valid"
    if context.get("min_length") == 1:
        return "must not be empty"
    rule = _RULES.get(kind) or _RULES.get(kind.partition("_")[0], "is not valid")
    return rule.format_map(context)
