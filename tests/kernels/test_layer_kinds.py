"""Every kind of layer on the C++ kernels: as the reference has it, and exact however it is run."""

import random
from functools import cache

import numpy as np
import pytest

from hearth_kernels import _native
from hearth_kernels.backends import choose_backend
from hearth_kernels.ops import BLOCK_TOKENS, RELEASED, Span, StateUse, opening_span
from tests.kernels.networks import (
    NETWORKS,
    VOCABULARY,
    WIDTH,
    Attending,
    MadeUp,
    Recurring,
    relative_error,
)

TOKENS = random.Random(0).choices(range(VOCABULARY), k=300)
IMAGES = [(20, 31), (100, 165), (250, 262)]  # one is longer than a window, and crosses a chunk
IMAGE_ROWS = np.random.default_rng(0).normal(size=(len(TOKENS), WIDTH)).astype(np.float32)
PLACES = np.random.default_rng(0).integers(0, 300, (len(TOKENS), 3), np.int32)
TOLERANCE = {"none": 1e-5, "int8": 0.04, "int4": 0.3}

every_network = pytest.mark.parametrize("network", NETWORKS)
every_instruction_set = pytest.mark.parametrize(
    "kernels", [kernels.name for kernels in _native.supported_kernels()]
)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")

    def load(network, quantization="none", kernels="cpu", threads=1):
        backend = choose_backend(quantization, threads, folder, kernels)
        return backend.load(network(), [32] * len(network.geometry.pools))

    return load


@pytest.fixture(scope="module")
def expected(load):
    return cache(lambda network: whole(load(network, kernels="reference"), network))


def part(start, stop, blocks, state):
    images = [(a - start, b - start) for a, b in IMAGES if start <= a < stop]
    embeddings = [(a, IMAGE_ROWS[start + a : start + b]) for a, b in images]
    places = PLACES[start:stop]
    return Span(TOKENS[start:stop], start, blocks, stop - start, embeddings, state, places, images)


def whole(runner, network):
    opening = opening_span(network.geometry, TOKENS)
    return np.array(runner.run([part(0, len(TOKENS), opening.blocks, opening.state)]))


def spoil(runner, pool, block):
    """With what is not a number in any format."""
    runner.write_block(pool, block, memoryview(b"\xff" * runner.block_bytes[pool]))


@every_network
@every_instruction_set
@pytest.mark.parametrize("quantization", TOLERANCE)
def test_logits_match_the_reference(load, expected, network, kernels, quantization):
    found = whole(load(network, quantization, kernels), network)
    assert relative_error(found, expected(network)) < TOLERANCE[quantization]


@every_network
@every_instruction_set
@pytest.mark.parametrize("quantization", ["none", "int4"])
def test_logits_are_exact_in_chunks_beside_others_with_blocks_released(
    load, network, kernels, quantization
):
    alone, geometry = whole(load(network, quantization, kernels), network), network.geometry
    runner, chance = load(network, quantization, kernels, threads=3), random.Random(1)
    tables = [chance.sample(range(2, 32), 19) for _ in geometry.caches]
    start, source = 0, None
    while start < len(TOKENS):
        stop = min(start + chance.choice([1, 1, 1, 2, 3, 5, 9, 17, 40]), len(TOKENS))
        stop = next((b for a, b in IMAGES if a < stop < b), stop)
        for pool, (shape, table) in enumerate(zip(geometry.caches, tables, strict=True)):
            for index in range((start + 1 - (shape.window or start + 1)) // BLOCK_TOKENS):
                if table[index] != RELEASED:
                    spoil(runner, pool, table[index])
                    table[index] = RELEASED
        saved = chance.choice([1, 2])
        state = StateUse(source, [(stop - start, saved)]) if geometry.state else None
        neighbour = opening_span(geometry, chance.choices(TOKENS, k=chance.randint(1, 30)))

        logits = runner.run([neighbour, part(start, stop, tables, state)])

        np.testing.assert_array_equal(logits[1:], alone[start:stop])
        start, source = stop, saved


@every_instruction_set
def test_a_state_saved_within_a_span_resumes_exactly_even_in_another_runner(load, kernels):
    first, second = (load(Recurring, "int8", kernels, threads=2) for _ in range(2))
    alone, blocks = whole(first, Recurring), [range(19)]
    first.run([part(0, 40, blocks, StateUse(None, [(40, 1)]))])
    # The first overwrites the source, whose last inputs the second still needs.
    saves = [(1, 1), (2, 2), (24, 3), (24, 4), (50, 5)]
    first.run([part(40, 95, blocks, StateUse(1, saves))])

    for count, block in saves:
        second.write_block(1, 9, memoryview(bytes(first.read_block(1, block))))
        resumed = part(40 + count, 99, blocks, StateUse(9, []))
        both = second.run([resumed, resumed])
        np.testing.assert_array_equal(both, np.tile(alone[40 + count : 99], (2, 1)))


def test_a_first_span_ignores_what_its_state_block_held(load):
    runner = load(Recurring)
    expected = whole(runner, Recurring)
    spoil(runner, 1, 0)
    np.testing.assert_array_equal(whole(runner, Recurring), expected)


def test_a_pool_without_layers_has_empty_blocks(load):
    runner = load(Attending)
    assert runner.block_bytes[1] == len(runner.read_block(1, 5)) == 0


def test_a_released_block_that_a_window_still_sees_is_refused(load):
    blocks = [[RELEASED, 1, 2, 3], range(4), range(4), range(4)]
    runner = load(Attending)
    runner.run([Span([1], 52, blocks, 1)])  # it sees from position 16
    with pytest.raises(ValueError, match="released"):
        runner.run([Span([1], 51, blocks, 1)])


@pytest.mark.parametrize(
    ("states", "cause"),
    [
        ([None], "needs each span's state"),
        ([StateUse(None, [(2, 0)])], "needs each span's state"),
        ([StateUse(32, [])], "outside the cache"),
        ([StateUse(0, [(2, -1)])], "outside the cache"),
        ([StateUse(0, [(3, 1)])], "out of order"),
        ([StateUse(0, [(2, 1), (1, 2)])], "out of order"),
        ([StateUse(0, [(2, 1)]), StateUse(2, [(2, 1)])], "Two spans"),
        ([StateUse(1, []), StateUse(0, [(2, 1)])], "Two spans"),
    ],
)
def test_a_state_that_is_missing_or_shared_is_refused(load, states, cause):
    with pytest.raises(ValueError, match=cause):
        load(Recurring).run([Span([1, 2], 5, [[0]], 1, state=state) for state in states])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (lambda ops, x: ops.add(x, ops.columns(x, 0, 70)), "needs rows of 72"),
        (lambda ops, x: ops.add(x, ops.select(x)), "mixes the selected rows"),
        (lambda ops, x: ops.columns(x, 1, 73), "no columns 1:73"),
    ],
)
def test_wiring_that_padding_would_hide_is_refused(load, body, cause):
    with pytest.raises(ValueError, match=cause):
        load(type("Miswired", (MadeUp,), {"body": staticmethod(body)}))
