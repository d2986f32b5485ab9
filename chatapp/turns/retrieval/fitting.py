"""Which files are shown whole: those that the context holds, and that are read soon enough."""

import asyncio
from collections import OrderedDict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from chatapp.base.database import query
from chatapp.history.budget import ContextBudget, read_at_once
from chatapp.history.prompt import PromptMessage, count_prompt
from chatapp.knowledge import sources
from chatapp.knowledge.models import File
from chatapp.llm import engine
from chatapp.llm.cards import ModelCard
from chatapp.llm.tokens import about, at_most
from chatapp.turns.request import TurnRequest
from chatapp.turns.retrieval.evidence import Evidence

_SHARE = 1000  # tokens, kept for each file that is not shown whole, and for the knowledge bases
_ACCOUNT_TOKENS = 30
_GROWTH = 1.5  # of a text that is translated
_LONGEST_REPLY = 8192  # beyond which many servers cut one short, and a file is easier to use
_REST = 300  # tokens of a prompt, beside its files
_REMEMBERED = 1024

_counted: OrderedDict[tuple[str, str, int], int] = OrderedDict()  # by model and file


@dataclass(frozen=True)
class Fit:
    model: ModelCard
    room: int  # tokens, for all that is shown of files with this message
    sizes: Mapping[File, int]  # the attached files, those with the best claim first
    carried: Collection[File]  # which the engine has read, so that they take no time
    has_bases: bool

    @property
    def at_once(self) -> int:
        return min(self.room, read_at_once(self.model))

    def whole(self, kept: int | None = None, first: Mapping[File, int] | None = None) -> list[File]:
        """`kept` tokens stay free; by default, a share for each of the others.

        The files in `first` were asked for, so they may take longer than a minute.
        """
        if kept is None:
            for others in range(len(self.sizes) + 1):
                kept = min(_SHARE * (others + self.has_bases), self.room // 4)
                if len(chosen := self.whole(kept, first)) >= len(self.sizes) - others:
                    break
            return chosen
        first, chosen = first or {}, []
        room, unread = self.room - kept, read_at_once(self.model)
        for file, size in {**first, **self.sizes}.items():
            is_free = file in self.carried
            if size <= room and (size <= unread or is_free or file in first):
                chosen.append(file)
                room, unread = room - size, unread - (0 if is_free else size)
        return chosen

    def holds_rewritten(self, tokens: int, beside: int) -> bool:
        """Whether a reply has room for `tokens` of text written anew, after `beside` of files."""
        context = self.model.context_length
        return _GROWTH * tokens <= min(context - _REST - beside, _LONGEST_REPLY)


async def measure(
    turn: TurnRequest,
    model: ModelCard,
    evidence: Evidence,
    carried_ids: Collection[str | None],
    taken: int = 0,
) -> Fit:
    """`taken` is what the message's images need."""
    ready = [file for file in evidence.files if file.status == File.Status.READY and file.tokens]
    free = model.context_length - turn.prompt_request(model).reply_tokens - taken
    free -= about(turn.system_text + turn.question) + _ACCOUNT_TOKENS * len(evidence.files)
    room = max(min(ContextBudget(model.context_length).sources, free * 3 // 4), 0)
    found = await sizes(model, ready[::-1])
    carried = {file for file in ready if file.pk in carried_ids}
    new = sorted((file for file in ready if file in evidence.new), key=found.__getitem__)
    order = [*new, *(file for file in found if file in carried), *found]
    order.sort(key=lambda file: file in evidence.rewritten)  # An original is the better evidence.
    return Fit(model, room, {file: found[file] for file in order}, carried, bool(evidence.base_ids))


async def sizes(model: ModelCard, files: Sequence[File]) -> dict[File, int]:
    """Counted by the model's tokenizer, since an estimate is off by half for some languages."""
    return dict(zip(files, await asyncio.gather(*(_size(model, f) for f in files)), strict=True))


async def _size(model: ModelCard, file: File) -> int:
    if file.tokens > 2 * model.context_length:
        return file.tokens
    key = (model.id, file.pk, file.tokens)
    if key not in _counted:
        text = sources.documents(await query(sources.whole, file))
        tokens = await _count(model, text)
        if len(_counted) >= _REMEMBERED:
            _counted.popitem(last=False)
        _counted[key] = tokens
    return _counted[key]


async def _count(model: ModelCard, text: str) -> int:
    if model.external:  # It is sent nothing that the policy has not passed.
        return await asyncio.to_thread(at_most, text) * 4 // 5
    with_it, without = [
        await count_prompt(engine.client_for(model), model, [PromptMessage("user", each)])
        for each in (text, ".")
    ]
    return with_it - without + 1
