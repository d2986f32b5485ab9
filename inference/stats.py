"""What /stats reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class RankStats:
    rank: int
    host: str
    backend: str
    weight_bytes: int
    step_seconds: float  # a running average of its computing, without its waits for other ranks
    busy_seconds: float


@dataclass(frozen=True)
class PoolStats:
    kind: Literal["full", "window", "state"]
    block_bytes: int
    blocks_total: int
    blocks_in_use: int
    restored_blocks: int


@dataclass(frozen=True)
class EngineStats:
    steps: int
    running: int
    queued: int
    blocks_total: int  # of all pools
    blocks_in_use: int
    preemptions: int
    computed_tokens: int
    drafted_tokens: int
    accepted_tokens: int
    restored_tokens: int
    weight_bytes: int  # read for each decoded token
    draft_weight_bytes: int
    layer_weights: int
    kv_bytes_per_token: int
    backend: str
    pools: tuple[PoolStats, ...] = ()
    encoded_tiles: int = 0
    ranks: tuple[RankStats, ...] = ()  # of a sharded model
