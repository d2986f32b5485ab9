"""Chooses what to draft, and how much.

In `auto`, a token is drafted when its acceptance rate exceeds the tokens that the engine would
produce in the time that verifying it takes. Rates, costs and throughput are all measured, so a full
batch, whose rows are dear, drafts little, and a lone stream drafts a lot.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

from inference.cache.sizes import draft_states
from inference.completion import Completion
from inference.loaded import LoadedModel
from inference.options import Speculation
from inference.pace import MovingAverage
from inference.prediction import LONGEST_RUN, PredictionCursor
from inference.sequence import Sequence, Work
from inference.speculation.acceptance import AcceptanceRates
from inference.speculation.draft import Drafter
from inference.speculation.ngram import LONGEST_MATCH, NgramLookup, NgramMatch

_LONGEST_DRAFT = 15
_FIXED_DRAFT = 4  # in the modes that do not choose
_DRAFTER_PRIOR = 0.6
_SAMPLING_SECONDS = 5e-5
# The drafter reads a prompt if that takes less than this share of the time the reply should take.
_CATCH_UP_SHARE = 0.15
_EXPECTED_REPLY = 128


@dataclass
class _Draft:
    completion: Completion
    room: int
    rates: AcceptanceRates  # of the source that it came from
    tokens: list[int] = field(default_factory=list)
    probability: float = 1.0  # that all of them are accepted
    # Every proposed token, drafted or not, and the acceptance rates that it counts toward.
    proposals: list[tuple[int, tuple[Hashable, ...]]] = field(default_factory=list)

    @property
    def greedy(self) -> bool:
        return self.completion.sequence.request.sampling.temperature == 0


@dataclass
class _Predicted:
    """How good a prediction is says nothing of another request's, so each has its own rates."""

    cursor: PredictionCursor
    rates: AcceptanceRates = field(default_factory=AcceptanceRates)


class Speculator:
    def __init__(self, mode: Speculation, target: LoadedModel, drafter: Drafter | None) -> None:
        self.weight_bytes = drafter.model.runner.weight_bytes if drafter else 0
        self._mode, self._target, self._drafter = mode, target, drafter
        self._longest = _LONGEST_DRAFT if mode == "auto" else _FIXED_DRAFT
        if target.model.geometry.state:
            self._longest = min(self._longest, draft_states(target.blocks[-1]))
        self._lookups: dict[Sequence, NgramLookup] = {}
        self._predicted: dict[Sequence, _Predicted] = {}
        self._acceptance = AcceptanceRates()
        self._step_seconds = MovingAverage(8 * target.pace.seconds_per_unit, rate=0.2)
        self._tokens_per_row = MovingAverage(1.0, rate=0.2)
        self._throughput = 0.0  # tokens a second, over the whole batch
        self._drafts: list[_Draft] = []

    def propose(self, completions: list[Completion]) -> list[list[int]]:
        """A draft, perhaps empty, for each sequence of a step that only decodes."""
        if self._mode == "off":
            return [[] for _ in completions]
        self._throughput = len(completions) * self._tokens_per_row.value / self._step_seconds.value
        self._drafts = [
            _Draft(each, min(self._longest, _tokens_left(each.sequence) - 1), self._acceptance)
            for each in completions
        ]
        drafts = [draft for draft in self._drafts if draft.room > 0]
        for draft in drafts:
            self._copy_from_text(draft)
        if self._drafter:
            self._run_drafter(
                self._drafter, [draft for draft in drafts if not self._is_sure(draft)]
            )
        return [draft.tokens for draft in self._drafts]

    def observe(self, step: list[Work], seconds: float) -> None:
        """Learn from the step that was last proposed for."""
        if self._mode == "off":
            return
        if self._drafter:
            self._drafter.settle()
        produced = 0
        for work, draft in zip(step, self._drafts, strict=True):
            tokens = work.sequence.tokens[work.end :]
            produced += len(tokens)
            for token, (proposal, key) in zip(tokens, draft.proposals, strict=False):
                for each in key:
                    draft.rates.record(each, proposal == token)
                if proposal != token:
                    break
        self._step_seconds.add(seconds)
        self._tokens_per_row.add(max(1.0, produced / len(step)))

    def forget(self, sequence: Sequence) -> None:
        self._lookups.pop(sequence, None)
        self._predicted.pop(sequence, None)
        if self._drafter:
            self._drafter.forget(sequence)

    def forget_contents(self) -> None:
        if self._drafter:
            self._drafter.forget_contents()

    def _cost(self, draft: _Draft) -> float:
        """Of verifying one more token, in tokens that could be produced instead."""
        if self._mode != "auto":
            return 0.0
        pace = self._target.pace
        layers = pace.seconds(len(draft.completion.sequence.tokens), 1)
        head = self._target.head_share * pace.seconds_per_unit
        state = self._target.state_share * self._step_seconds.value
        return self._throughput * (layers + head + state + _SAMPLING_SECONDS)

    def _copy_from_text(self, draft: _Draft) -> None:
        """From the prediction or from the sequence itself, whichever matches more of its end."""
        match, predicted = self._look_up(draft), self._follow_prediction(draft.completion.sequence)
        tokens = predicted.cursor.propose(draft.room) if predicted else []
        if predicted and tokens and predicted.cursor.run >= match.matched:
            draft.rates = predicted.rates
            self._take(draft, NgramMatch(predicted.cursor.run, tokens), LONGEST_RUN)
        else:
            self._take(draft, match, LONGEST_MATCH)

    def _look_up(self, draft: _Draft) -> NgramMatch:
        sequence = draft.completion.sequence
        if self._mode == "draft":
            return NgramMatch(0, [])
        if sequence not in self._lookups:
            self._lookups[sequence] = NgramLookup(sequence.tokens)
        return self._lookups[sequence].propose(draft.room)

    def _follow_prediction(self, sequence: Sequence) -> _Predicted | None:
        if (prediction := sequence.request.prediction) is None:
            return None
        if sequence not in self._predicted:
            self._predicted[sequence] = _Predicted(PredictionCursor(prediction))
        cursor = self._predicted[sequence].cursor
        for token in sequence.tokens[len(sequence.request.prompt) + cursor.followed :]:
            cursor.follow(token)
        return self._predicted[sequence]

    def _take(self, draft: _Draft, match: NgramMatch, longest: int) -> None:
        """As much of a match as pays."""
        cost = self._cost(draft)
        for index, token in enumerate(match.tokens):
            matched = min(match.matched + index, longest)
            key = ("ngram", draft.greedy, matched)
            # Even a proposal that is not drafted is compared with the token that comes, for free.
            draft.proposals.append((token, (key,)))
            probability = draft.probability * draft.rates.rate(key, prior=matched / (matched + 3))
            if probability < cost:
                break
            draft.tokens.append(token)
            draft.probability = probability

    def _is_sure(self, draft: _Draft) -> bool:
        """Whether the lookup found something that the drafter is unlikely to better."""
        return bool(draft.tokens) and draft.rates.rate(draft.proposals[0][1][0], 0.5) > 0.7

    def _run_drafter(self, drafter: Drafter, drafts: list[_Draft]) -> None:
        fresh = [_Draft(draft.completion, draft.room, self._acceptance) for draft in drafts]
        if not self._worth_a_round(drafter, fresh):
            for greedy in {draft.greedy for draft in fresh}:
                self._acceptance.fade(("drafter", greedy))
            return
        wanted = [draft.completion for draft in fresh if self._worth_reading(drafter, draft)]
        ready = drafter.prepare(wanted, _LONGEST_DRAFT)
        going = [draft for draft in drafts if draft.completion in ready]
        for draft in going:
            draft.tokens, draft.proposals, draft.probability = [], [], 1.0
            draft.rates = self._acceptance
        while self._worth_a_round(drafter, going):
            proposals = drafter.propose({draft.completion: draft.tokens for draft in going})
            going = [draft for draft in going if draft.completion in proposals]
            for draft in going:
                proposal = proposals[draft.completion]
                key = ("drafter", draft.greedy, int(proposal.confidence * 8))
                draft.proposals.append((proposal.token, (key, ("drafter", draft.greedy))))
                draft.probability *= self._acceptance.rate(
                    key, prior=0.2 + 0.75 * proposal.confidence
                )
                if draft.probability >= self._cost(draft):
                    draft.tokens.append(proposal.token)
            going = [each for each in going if len(each.proposals) == len(each.tokens) < each.room]

    def _worth_a_round(self, drafter: Drafter, drafts: list[_Draft]) -> bool:
        if self._mode != "auto":
            return bool(drafts)
        gain = sum(
            draft.probability * self._acceptance.rate(("drafter", draft.greedy), _DRAFTER_PRIOR)
            - self._cost(draft)
            for draft in drafts
        )
        return gain > self._throughput * drafter.round_seconds.value

    def _worth_reading(self, drafter: Drafter, draft: _Draft) -> bool:
        sequence = draft.completion.sequence
        left = _tokens_left(sequence)
        seconds = min(left, _EXPECTED_REPLY + sequence.generated) / self._throughput
        return self._mode != "auto" or drafter.seconds_behind(sequence) < _CATCH_UP_SHARE * seconds


def _tokens_left(sequence: Sequence) -> int:
    return sequence.request.max_tokens - sequence.generated
