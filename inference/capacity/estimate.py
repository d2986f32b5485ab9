"""From a model, a device and people's habits to the most people served, and the devices needed."""

import math
from dataclasses import dataclass
from functools import cache, cached_property, partial

from hearth_kernels.ops import BLOCK_TOKENS, Quantization
from inference.cache.sizes import blocks_for
from inference.capacity.costs import Costs
from inference.capacity.devices import Device
from inference.capacity.queueing import Service, SimulatedReplica, Workload, serve
from inference.models.fit import FreeMemory
from inference.models.size import ModelSize
from inference.options import ModelError

_WEEK = 7 * 24 * 3600
_HOURS_A_MONTH = 730
_PROCESS_BYTES = 140_000_000  # beyond weights and KV, by the engine benchmark's `footprint`
_OFTEN = 0.05


@dataclass(frozen=True)
class Targets:
    first_token: float = 3.0  # seconds, for 95% of messages
    speed: float = 10.0  # tokens a second in each stream

    def met_by(self, service: Service | None) -> bool:
        if service is None:
            return False
        is_prompt = service.first_token_p95 <= self.first_token
        return is_prompt and service.tokens_per_second >= self.speed


@dataclass(frozen=True)
class MemoryUse:
    weight_bytes: int
    kv_bytes_per_token: int
    kv_tokens: int
    total_bytes: int  # with the cache full


@dataclass(frozen=True)
class Limit:
    people: int  # on one device
    cause: str  # of there being no room for one more


@dataclass(frozen=True)
class Cost:
    a_month: float
    per_million_reply_tokens: float  # at this load


@dataclass(frozen=True)
class Fleet:
    people: int
    devices: int
    each: Service | None  # on the fullest device. None if its queue overflows
    meets_targets: bool
    cost: Cost | None


class Estimate:
    def __init__(
        self,
        size: ModelSize,
        device: Device,
        workload: Workload,
        targets: Targets,
        *,
        quantization: Quantization | None,
        kv_tokens: int | None,
        max_running: int,
    ) -> None:
        """Raises ModelError if one conversation does not fit."""
        self.device, self.workload, self.targets = device, workload, targets
        memory = FreeMemory.assumed(device.memory, quantization, on_gpu=device.on_card)
        memory.require(size, (kv_tokens if device.on_card else None) or workload.tokens)
        kv_tokens = kv_tokens or memory.kv_tokens(size, None, None)
        for most, holder in ((size.context_length, "model's context"), (kv_tokens, "KV cache")):
            if workload.tokens > most:
                raise ModelError(
                    f"--history, --prompt and --reply come to {workload.tokens:,} tokens, and the "
                    f"{holder} holds {most:,}."
                )
        weights, cache_bytes = memory.weight_bytes(size), memory.cache_bytes(size, kv_tokens)
        per_token = cache_bytes // (blocks_for(kv_tokens) * BLOCK_TOKENS)
        working = memory.working_bytes(size) if device.on_card else _PROCESS_BYTES
        total = weights + working + cache_bytes
        if total > device.memory:
            raise ModelError(
                f"With {kv_tokens:,} KV tokens the engine needs {total / 1e9:.1f} GB, and the "
                f"device has {device.memory / 1e9:.1f} GB."
            )
        self.memory = MemoryUse(round(weights), per_token, kv_tokens, round(total))
        self._replica = SimulatedReplica(Costs(size, memory, device), kv_tokens, max_running)
        self._serve = cache(partial(serve, self._replica, workload))

    def fleet(self, people: int, devices: int | None = None) -> Fleet:
        """As many devices as the targets need, unless their number is given."""
        if devices is None:
            devices = math.ceil(people / (self.limit.people or people))
        each = self._serve(math.ceil(people / devices))
        cost = None
        if each and self.device.price is not None:
            hourly = devices * self.device.price
            replies = 3600 * each.messages_per_second * people / each.people
            cost = Cost(hourly * _HOURS_A_MONTH, 1e6 * hourly / (replies * self.workload.reply))
        return Fleet(people, devices, each, self.targets.met_by(each), cost)

    def people_at_peak(self, weekly_users: int, messages_each: float, peak: float) -> int:
        """By Little's law, with replies as slow as on a full device."""
        full = self._serve(self.limit.people or 1)
        assert full
        rate = weekly_users * messages_each / _WEEK * peak
        return math.ceil(rate * (self.workload.pause + full.whole_reply))

    @cached_property
    def limit(self) -> Limit:
        served, too_many = 0, 1
        while self.targets.met_by(self._serve(too_many)):
            served, too_many = too_many, too_many * 4
        while too_many - served > max(1, served // 100):
            middle = (served + too_many) // 2
            if self.targets.met_by(self._serve(middle)):
                served = middle
            else:
                too_many = middle
        return Limit(served, self._cause(self._serve(too_many)))

    def _cause(self, missed: Service | None) -> str:
        replica = self._replica
        if missed and missed.tokens_per_second < self.targets.speed:
            return "the speed of writing"
        if missed and missed.queued < _OFTEN:
            return "the speed of reading prompts"
        is_cramped = replica.kv_tokens // self.workload.tokens < replica.max_running
        return "room in the KV cache" if is_cramped else "--max-running"
