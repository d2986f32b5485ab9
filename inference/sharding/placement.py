"""A process's place in its group, as torchrun or the launcher gives it, and how it leaves."""

import logging
import os
from dataclasses import dataclass
from typing import NoReturn, Self

from inference.options import ModelError
from inference.sharding.split import Split

logger = logging.getLogger(__name__)

RENDEZVOUS_FILE = "HEARTH_RANKS_MEET_AT"
_NUMBERS = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")


@dataclass(frozen=True)
class Placement:
    split: Split
    rank: int
    local_rank: int
    local_ranks: int  # on this host
    rendezvous_file: str | None  # None under torchrun, which has a store

    @classmethod
    def take(cls, split: Split) -> Self | None:
        """Out of the environment, or the engines that this one hosts would think it theirs."""
        if not all(os.environ.get(name, "").isdecimal() for name in _NUMBERS):
            return None
        rank, ranks, local_rank, local_ranks = (int(os.environ.pop(name)) for name in _NUMBERS)
        if ranks != split.ranks:
            raise ModelError(
                f"torchrun started {ranks} ranks, but --tensor-parallel {split.tensor} times "
                f"--pipeline-parallel {split.stages} is {split.ranks}. They must be equal."
            )
        file = os.environ.pop(RENDEZVOUS_FILE, None)
        return cls(split, rank, local_rank, local_ranks, file) if ranks > 1 else None


def end_group(reason: str, code: int = 1) -> NoReturn:
    """Ranks that are out of step cannot go on. The others see this one go, and all start again.

    It cuts the streams, which tells their clients to continue later, as an error would not.
    """
    logger.error("%s", reason)
    os._exit(code)
