"""A rank other than 0: it does as it is told, and knows no request, token or scheduler."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from inference.hub import model_folder
from inference.models.config import ModelConfig
from inference.options import EngineOptions, ModelError
from inference.sharding import commands, group
from inference.sharding.placement import Placement
from inference.sharding.rank import Rank


def follow(placement: Placement, options: Callable[[Path], EngineOptions]) -> NoReturn:
    with group.in_step():
        rank, outbox = Rank(placement), group.Outbox()
        while True:
            match command := group.receive(commands.AnyCommand, 0).root:
                case commands.Step():
                    rank.step(command.spans())
                    rank.clock.end_step()
                case commands.ReadBlock():
                    outbox.post_bytes(rank.runner.read_block(command.pool, command.block), 0)
                case commands.WriteBlock():
                    data = group.receive_bytes(rank.runner.block_bytes[command.pool], 0)
                    rank.runner.write_block(command.pool, command.block, memoryview(data))
                case commands.Prepare():
                    outbox.post(_prepare(rank, command, options), [0])
                case commands.Load():
                    outbox.post(rank.load(command.blocks), [0])
                case commands.Serve():
                    rank.monitor.begin_serving()
            outbox.flush()


def _prepare(
    rank: Rank, command: commands.Prepare, own_options: Callable[[Path], EngineOptions]
) -> commands.Readiness:
    def options(folder: Path) -> EngineOptions:
        own = own_options(folder)
        return replace(
            own,
            quantization=command.quantization,
            kv_tokens=command.kv_tokens,
        )

    def vet(folder: Path) -> None:
        rank.fit(options(folder), ModelConfig.read(folder))

    if command.split != rank.placement.split:
        return commands.Readiness(refusal="Its --tensor-parallel differs from rank 0's.")
    try:
        return rank.prepare(options(model_folder(command.model, vet=vet)))
    except ModelError as error:
        return commands.Readiness(refusal=str(error))
