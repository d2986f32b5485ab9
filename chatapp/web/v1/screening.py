"""One choice of a stream, on its way through the policy's output guard."""

from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from chatapp.policies.programs import ApiReplyGuard
from chatapp.web.v1.chunks import FILTERED, TEXT_FIELDS, Json, joined_logprobs


@dataclass(frozen=True)
class _Piece:
    part: str | int  # the field of a text, or the index of a tool call
    text: str
    call: Json = field(default_factory=dict)  # the delta that names a tool call


class Screen:
    """A choice's text and each tool call's arguments are its parts, and each has its own guard."""

    def __init__(
        self, index: int, new_guard: Callable[[], Awaitable[ApiReplyGuard]], *, is_chat: bool
    ) -> None:
        self.has_ended = False
        self.blocked = False
        self.characters = 0  # that the model wrote
        self._index, self._new_guard, self._is_chat = index, new_guard, is_chat
        self._part: str | int = ""
        self._guard: ApiReplyGuard | None = None
        self._reason = ""
        self._logprobs = _HeldLogprobs()
        # The role goes alone: the official client counts a first chunk's logprobs twice.
        self._ready = [self._choice({"role": "assistant", "content": ""})] if is_chat else []

    async def feed(self, choice: Json) -> list[Json]:
        """What may be sent now, in place of the engine's `choice`."""
        if self.has_ended:
            return []
        pieces = _pieces(choice)
        written = "".join(piece.text for piece in pieces)
        self.characters += len(written)
        self._logprobs.hold(written, choice.get("logprobs"))
        for piece in pieces:
            await self._take(piece)
        if reason := choice.get("finish_reason"):
            await self.close_part()
        if self.blocked:
            self._end({"refusal": self._reason}, None, FILTERED)
        elif reason:
            self._end({}, self._logprobs.rest(), reason)
        ready, self._ready = self._ready, []
        return ready

    async def close_part(self) -> None:
        """Also for a choice that is cut off, so that what it wrote still comes up for review."""
        guard, self._guard = self._guard, None
        if guard:
            self._show(await guard.finish())
            self.blocked, self._reason = guard.blocked, guard.reason

    async def _take(self, piece: _Piece) -> None:
        if piece.part != self._part:
            await self.close_part()
        if self.blocked:
            return
        self._part, self._guard = piece.part, self._guard or await self._new_guard()
        if piece.call:
            self._ready.append(self._choice({"tool_calls": [piece.call]}))
        self._show(await self._guard.feed(piece.text))
        if self._guard.blocked:
            await self.close_part()

    def _show(self, text: str) -> None:
        if not text:
            return
        delta: Json
        if isinstance(self._part, int):
            delta = {"tool_calls": [{"index": self._part, "function": {"arguments": text}}]}
        else:
            delta = {self._part: text}
        self._ready.append(self._choice(delta, self._logprobs.release(text)))

    def _end(self, delta: Json, logprobs: Json | None, reason: str) -> None:
        self.has_ended = True
        self._ready.append(self._choice(delta, logprobs, reason))

    def _choice(self, delta: Json, logprobs: Json | None = None, reason: str | None = None) -> Json:
        body = {"delta": delta} if self._is_chat else {"text": delta.get("content", "")}
        return {"index": self._index, **body, "logprobs": logprobs, "finish_reason": reason}


class _HeldLogprobs:
    """Logprobs spell out their tokens, so they wait for their text, and end at a redaction."""

    def __init__(self) -> None:
        self._unshown = ""
        self._shown = 0
        self._is_altered = False
        self._textless: list[Json | None] = []  # the engine still holds their text
        self._held = deque[tuple[int, Json | None]]()  # with the offset at which their text ends

    def hold(self, text: str, logprobs: Json | None) -> None:
        self._textless.append(logprobs)
        if text:
            self._unshown += text
            self._held.append((self._shown + len(self._unshown), joined_logprobs(self._textless)))
            self._textless = []

    def release(self, shown: str) -> Json | None:
        self._is_altered |= not self._unshown.startswith(shown)
        if self._is_altered:
            return None
        self._unshown, self._shown = self._unshown[len(shown) :], self._shown + len(shown)
        due = []
        while self._held and self._held[0][0] <= self._shown:
            due.append(self._held.popleft()[1])
        return joined_logprobs(due)

    def rest(self) -> Json | None:
        return None if self._is_altered or self._unshown else joined_logprobs(self._textless)


def _pieces(choice: Json) -> list[_Piece]:
    delta = choice.get("delta") or {"content": choice.get("text")}
    pieces = [_Piece(name, delta[name]) for name in TEXT_FIELDS if delta.get(name)]
    for call in delta.get("tool_calls") or ():
        index, function = call.get("index") or 0, call.get("function") or {}
        opening: Json = {}
        if name := function.get("name"):
            opening = {"index": index, "id": call.get("id"), "type": "function"}
            opening["function"] = {"name": name, "arguments": ""}
        pieces.append(_Piece(index, function.get("arguments") or "", opening))
    return pieces
