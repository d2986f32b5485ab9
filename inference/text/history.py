"""Puts any chat that the protocol allows into a shape that a template neither refuses nor drops."""

import hashlib
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from inference.text.reasoning import ReasoningSyntax
from inference.text.template import Turn
from inference.text.traits import Traits


def with_roles(turns: Sequence[Turn], traits: Traits) -> list[Turn]:
    """A system message that the template has no place for becomes part of a neighbour."""
    fitted: list[Turn] = []
    was_moved = False
    for turn in turns:
        role, previous = turn["role"], fitted[-1]["role"] if fitted else None
        misplaced = role == "system" and not (
            traits.has_system_role and (traits.has_later_system or previous is None)
        )
        if misplaced and previous != "system":
            role = "user"
        joins = misplaced or was_moved or (traits.alternates and role in ("user", "assistant"))
        was_moved = misplaced
        if joins and role == previous and "tool_calls" not in fitted[-1]:
            text = "\n\n".join(filter(None, (fitted[-1]["content"], turn["content"])))
            fitted[-1] = turn | {"role": role, "content": text}
            continue
        if traits.alternates and role == "assistant" and previous in (None, "system"):
            fitted.append({"role": "user", "content": ""})
        if traits.alternates and role == "user" and previous in ("tool", "assistant"):
            unanswered = previous == "tool" or "tool_calls" in fitted[-1]
            fitted += [{"role": "assistant", "content": ""}] if unanswered else []
        fitted.append(turn | {"role": role})
    return fitted


def with_reasoning(turn: Turn, traits: Traits, syntax: ReasoningSyntax | None) -> Turn:
    """Moves `reasoning_content` to where the template reads it.

    If it has no field for that, the text begins with it in `syntax`, or it is left out.
    """
    turn = dict(turn)
    if not (reasoning := turn.pop("reasoning_content", None)):
        return turn
    if not traits.takes_reasoning:
        if syntax:
            answer = syntax.answer_open + turn["content"] + syntax.answer_close
            turn["content"] = syntax.opening + reasoning + syntax.closing + answer
        return turn
    if "tool_calls" in turn and turn["content"] and not traits.takes_text_with_reasoning:
        reasoning, turn["content"] = f"{reasoning}\n\n{turn['content']}", ""
    return turn | {"reasoning_content": reasoning, "thinking": reasoning}


def with_short_ids(turn: Turn) -> Turn:
    """Mistral's templates take only ids of nine letters and digits."""

    def short(call_id: str) -> str:
        fits = len(call_id) == 9 and call_id.isalnum()
        return call_id if fits else hashlib.sha256(call_id.encode()).hexdigest()[:9]

    if turn["role"] == "tool":
        return turn | {"tool_call_id": short(turn.get("tool_call_id", ""))}
    if calls := turn.get("tool_calls"):
        return turn | {"tool_calls": [call | {"id": short(call["id"])} for call in calls]}
    return turn


def with_arguments_as_objects(turn: Turn) -> Turn:
    """For templates that write them key by key. Those of a call that was cut short are a string."""

    def fitted(call: dict[str, Any]) -> dict[str, Any]:
        if isinstance(arguments := call["function"]["arguments"], dict):
            return call
        return call | {"function": call["function"] | {"arguments": {"arguments": arguments}}}

    calls = turn.get("tool_calls")
    return turn | {"tool_calls": list(map(fitted, calls))} if calls else turn


def with_results_in_order(turns: Sequence[Turn], *, one_call_each: bool) -> list[Turn]:
    """Most templates write no ids, so only its place says which call a result answers."""
    ordered: list[Turn] = []
    for are_results, group in groupby(turns, lambda turn: turn["role"] == "tool"):
        calls = ordered[-1].get("tool_calls") if ordered else None
        if not (are_results and calls):
            ordered += group
            continue
        places = {call["id"]: place for place, call in enumerate(calls)}
        results = sorted(group, key=lambda turn: places.get(turn.get("tool_call_id"), len(calls)))
        if not (one_call_each and len(results) == len(calls)):
            ordered += results
            continue
        step = ordered.pop()
        for call, result in zip(calls, results, strict=True):
            ordered += [step | {"tool_calls": [call]}, result]
            step = {"role": "assistant", "content": ""}
    return ordered
