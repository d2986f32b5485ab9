"""From a reply and its passages to those that bear it out, and those that are left in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from retrieval.support.claims import Claim, claims, length
from retrieval.support.statements import folded
from retrieval.support.verdicts import Read, Verdict, of_copy, verdict
from retrieval.support.windows import Embed, Passage, Places, Window
from retrieval.terms import QUESTION_MARKS, sentences, terms

_MOST_CLAIMS = 200
_MOST_JUDGED = 24
_SHORT = 6  # words: so short an answer means something only with its question
_BARE = 2
_ECHO = 0.5  # the share of its question's words
_QUESTION = 300  # characters


@dataclass(frozen=True)
class Support:
    order: int  # of the claim in the reply
    asked: str  # the claim, after its question if it needs that
    window: Window
    is_certain: bool = True


@dataclass
class Findings:
    supports: list[Support] = field(default_factory=list)
    doubts: list[Support] = field(default_factory=list)  # the likeliest first
    nearest: list[int] = field(default_factory=list)  # passages, the nearest to the reply first
    disputed: list[int] = field(default_factory=list)  # which support one claim and deny another

    def strike(self, passages: set[int]) -> None:
        """One that contradicts any part of the reply is cited for no part of it."""
        self.disputed = sorted(passages & {each.window.passage for each in self.supports})
        self.supports = [each for each in self.supports if each.window.passage not in passages]
        self.doubts = [each for each in self.doubts if each.window.passage not in passages]


def supporting(
    reply: str,
    passages: Sequence[Passage],
    question: str = "",
    *,
    embed: Embed | None = None,
    read: Read | None = None,
    is_cut: bool = False,
) -> Findings:
    """Without `read`, only a whole sentence of a passage is supported, and the rest is in doubt."""
    stated, places, found = (
        claims(reply, is_cut=is_cut)[:_MOST_CLAIMS],
        Places(passages),
        Findings(),
    )
    if not places.all:
        return found
    questions = _questions(stated, question)
    queries = [f"{asked} {c.whole}".strip() for asked, c in zip(questions, stated, strict=True)]
    nearest = places.nearest(queries, embed)
    ranked = sorted((each for row in nearest for each in row), reverse=True)
    found.nearest = list(dict.fromkeys(places.all[at][0] for _, at in ranked))

    read = read and cache(read)
    opposed: set[int] = set()
    for rank, order in enumerate(sorted(range(len(stated)), key=lambda at: -nearest[at][0][0])):
        claim = stated[order]
        if copy := places.copy_of(claim, nearest[order]):
            held = Verdict.SUPPORTS
            if read and rank < _MOST_JUDGED and folded(copy.text) != folded(claim.whole):
                held = of_copy(read, passages[copy.passage], copy.text, claim.whole)
            if held.is_yes:
                is_certain = held is Verdict.SUPPORTS
                found.supports.append(Support(order, queries[order], copy, is_certain))
            continue
        windows = places.windows(nearest[order])
        if len(stated) > 1 and not claim.lead and length(claim.text) <= _BARE:  # "Sure!"
            windows = [each for each in windows if folded(claim.text) in folded(each.text)]
        doubtful = windows
        if read and rank < _MOST_JUDGED:
            verdicts = {}
            for window in windows:
                given = passages[window.passage], window.text, claim.whole, questions[order]
                verdicts[window] = verdict(read, *given)
                # Scattered sentences may hold a question's topic and an answer to another.
                is_loose = questions[order] and len(window.quoted) > 1
                if is_loose and verdicts[window].is_yes:
                    verdicts[window] = Verdict.DOUBTFUL
                if verdicts[window].is_yes:
                    is_certain = verdicts[window] is Verdict.SUPPORTS
                    found.supports.append(Support(order, queries[order], window, is_certain))
                    verdicts.clear()
                    break
            doubtful = [window for window in verdicts if verdicts[window] is Verdict.DOUBTFUL]
            against = {w.passage for w in verdicts if verdicts[w] is Verdict.CONTRADICTS}
            # Unless another place may bear the claim out, and this one is about something else.
            if not doubtful and windows:
                opposed |= against & {windows[0].passage}
        found.doubts += [Support(order, queries[order], window) for window in doubtful[:1]]
    found.strike(opposed)
    return found


def _questions(stated: Sequence[Claim], message: str) -> list[str]:
    """For each claim. A short answer gets the message's last question, or its last sentence."""
    end = message[-10 * _QUESTION :]
    said = [end[start:stop] for start, stop in sentences(end)] or [""]
    asking = [each for each in said if each.endswith(QUESTION_MARKS)]
    question = (asking or said)[-1][-_QUESTION:]
    questions = [""] * len(stated)
    if stated and (asking or len(stated) == 1) and _needs(stated[0].whole, question):
        questions[0] = question
    return questions


def _needs(claim: str, question: str) -> bool:
    """Whether it does not repeat what it answers."""
    asked = set(terms(question))
    echo = len(asked & set(terms(claim))) / max(len(asked), 1)
    return length(claim) <= _BARE or (length(claim) <= _SHORT and echo < _ECHO)
