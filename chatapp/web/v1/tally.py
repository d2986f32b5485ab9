"""The figures of a response, kept as it is written, since it may be cut off at any point."""

import math
import time
from dataclasses import dataclass, field
from typing import Any

from chatapp.llm.cards import ModelCard
from inference.protocol import PromptTokensDetails, Usage

_CHARACTERS_A_TOKEN = 4


@dataclass
class ResponseUsage:
    model: ModelCard
    arrived: float
    prompts: int
    choices: int
    characters_read: int
    characters_written: int = 0
    reported: Usage | None = None
    most_cached: int | None = None
    _began: float | None = field(default=None, init=False)

    def wrote(self, characters: int) -> None:
        self.characters_written += characters
        if characters and self._began is None:
            self._began = time.monotonic()

    @property
    def usage(self) -> Usage:
        """The server's count, which comes only at the very end. What it lacks is estimated."""
        usage = (self.reported or Usage()).model_copy()
        if "completion_tokens" not in usage.model_fields_set:
            usage.completion_tokens = math.ceil(self.characters_written / _CHARACTERS_A_TOKEN)
        if not usage.prompt_tokens:
            most = self.model.context_length * self.prompts
            usage.prompt_tokens = min(math.ceil(self.characters_read / _CHARACTERS_A_TOKEN), most)
        usage.total_tokens = usage.total_tokens or usage.prompt_tokens + usage.completion_tokens
        if self.most_cached is not None and usage.cached_tokens > self.most_cached:
            usage.prompt_tokens_details = PromptTokensDetails(cached_tokens=self.most_cached)
        return usage

    def for_record(self) -> dict[str, Any]:
        usage = self.usage
        each = usage.completion_tokens / self.choices
        filled = usage.prompt_tokens / self.prompts + each
        figures: dict[str, Any] = {
            "model": self.model.id,
            "prompt_tokens": usage.prompt_tokens,
            "cached_tokens": usage.cached_tokens,
            "completion_tokens": usage.completion_tokens,
            "context_use": min(filled / self.model.context_length, 1),
        }
        if self._began is not None:
            figures["first_token_ms"] = round(1000 * (self._began - self.arrived), 1)
            if self.reported and each > 1:
                figures["tokens_per_second"] = round(
                    (each - 1) / (time.monotonic() - self._began), 1
                )
        return figures
