"""A rank other than 0: it does as it is told, and knows no request, token or scheduler."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from inference.hub import model_folder
from inference.models.config import ModelConfig
from inference.options import EngineOptions, ModelError
from inference.sharding import group, orders
from inference.sharding.place import Place
from inference.sharding.rank import Rank


def follow(place: Place, options: Callable[[Path], EngineOptions]) -> NoReturn:
    with group.in_step():
        rank, outbox = Rank(place), group.Outbox()
        while True:
            match order := group.receive(orders.AnyOrder, 0).root:
                case orders.Step():
                    rank.step(order.spans())
                    rank.clock.end_step()
                case orders.ReadBlock():
                    outbox.post_bytes(rank.runner.read_block(order.block), 0)
                case orders.WriteBlock():
                    data = group.receive_bytes(rank.runner.block_bytes, 0)
                    rank.runner.write_block(order.block, memoryview(data))
                case orders.Prepare():
                    outbox.post(_prepare(rank, order, options), [0])
                case orders.Load():
                    outbox.post(rank.load(order.blocks), [0])
                case orders.Serve():
                    rank.watch.begin_serving()
            outbox.flush()


def _prepare(
    rank: Rank, order: orders.Prepare, own_options: Callable[[Path], EngineOptions]
) -> orders.Prepared:
    def options(folder: Path) -> EngineOptions:
        own = own_options(folder)
        return replace(own, quantization=order.quantization, kv_tokens=order.kv_tokens)

    def vet(folder: Path) -> None:
        rank.fit(options(folder), ModelConfig.read(folder))

    if order.split != rank.place.split:
        return orders.Prepared(refusal="Its --tensor-parallel differs from rank 0's.")
    try:
        return rank.prepare(options(model_folder(order.model, vet=vet)))
    except ModelError as error:
        return orders.Prepared(refusal=str(error))
