"""The table of a run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from benchmarks.answers.cases import Case, Reply

Replies = Mapping[tuple[str, str, str], Reply]
"""By way of asking, task and name."""


def is_right(case: Case, reply: Reply) -> bool:
    return not reply.error and case.is_right(reply)


def lines(cases: Sequence[Case], replies: Replies, ways: Sequence[str]) -> Iterator[str]:
    by_task, by_language = defaultdict(list), defaultdict(list)
    for case in cases:
        by_task[case.task].append(case)
        by_language[f"all in `{case.language}`"].append(case)
    yield f"| Task | {' | '.join(way.capitalize() for way in ways)} |"
    yield "| --- " * (len(ways) + 1) + "|"
    for name, group in [*by_task.items(), *sorted(by_language.items())]:
        counts = (
            _of([is_right(case, replies[way, case.task, case.name]) for case in group])
            for way in ways
        )
        yield f"| {name} | {' | '.join(counts)} |"
    if "hearth" in ways:
        yield ""
        yield from _of_chats([(case, replies["hearth", case.task, case.name]) for case in cases])


def _of_chats(pairs: Sequence[tuple[Case, Reply]]) -> Iterator[str]:
    cited = [
        any(map(case.has_answer, reply.cited))
        for case, reply in pairs
        if case.has_answer and is_right(case, reply)
    ]
    others = [
        bool(reply.cited)
        for case, reply in pairs
        if case.shelf and not (case.has_answer and is_right(case, reply))
    ]
    worded = [bool(reply.text.strip()) and not reply.error for _, reply in pairs if reply.tools]
    yield f"Right answers that cite a passage with the answer: {_of(cited)}"
    yield f"Other replies from a knowledge base that cite anything: {_of(others)}"
    yield f"Replies with a tool that end in words: {_of(worded)}"
    yield f"Replies that failed or were blocked: {_of([bool(reply.error) for _, reply in pairs])}"


def _of(marks: Sequence[bool]) -> str:
    return f"{sum(marks)} of {len(marks)}"
