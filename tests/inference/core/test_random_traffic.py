"""Whatever arrives, and however small the pools, spans read only what is theirs, and all end."""

import random

import pytest

from inference.request import IDLE_PRIORITY, Image
from tests.inference.core.simulation import GEOMETRIES, Forcing, Simulation


def request(chance, longest, earlier):
    """Often the next turn, a regenerate or an edit of an earlier one."""
    prompt = [5] * chance.choice([0, 15, 16, 32, 50, 80])
    if earlier and chance.random() < 0.6:
        tokens = chance.choice(earlier).tokens
        prompt = tokens[: chance.choice([len(tokens), chance.randrange(len(tokens))])]
    prompt = prompt + chance.choices([0, 1], k=chance.choice([1, 3, 16, 40, longest // 2]))
    prompt = prompt[: longest - 44]
    options = {
        "priority": chance.choice([-1, 0, 0, 0, 10, IDLE_PRIORITY]),
        "cache_salt": chance.choice(["ann", "ann", "bob"]),
        "cache_salt_from": 20,
        "cache_spill": chance.random() < 0.8,
        "resume_points": chance.choices(range(len(prompt) + 1), k=chance.randrange(8)),
        "prompt_logprobs": chance.random() < 0.15,
        "constraint": Forcing() if chance.random() < 0.2 else None,
    }
    if len(prompt) > 90 and chance.random() < 0.3:
        image = Image(bytes([chance.randint(1, 2)]), (37,), list)
        options |= {"images": [image], "together": [(37, 60), (62, 90)]}
    return prompt, chance.choice([0, 1, 5, 20, 44]), options


def play(kind, seed):
    chance = random.Random(seed)
    longest = chance.choice([144, 144, 320, 1200])
    simulation = Simulation(
        kind,
        tokens=longest,
        states=chance.choice([2, 3, 5, 8, 20]),
        max_running=chance.choice([2, 4, 8]),
        chunk=chance.choice([40, 600]),
        rows=chance.choice([7, 128, 512] if longest < 1000 else [512]),
        spill_blocks=chance.choice([0, 2, 5, 40]),
        speculation=chance.choice(["off", "ngram", "draft"]),
    )
    earlier, sequences = [], simulation.scheduler.sequences
    for _ in range(40):
        roll = chance.random()
        if roll < 0.45:
            prompt, max_tokens, options = request(chance, longest, earlier)
            copies = 1 if options["constraint"] else chance.choice([1, 1, 1, 3])
            earlier += [simulation.add(prompt, max_tokens, **options) for _ in range(copies)]
        elif roll < 0.52 and sequences:
            simulation.cancels[chance.choice(sequences)]()
        elif roll < 0.55:
            simulation.runner.fails = True
            simulation.step()
            simulation.runner.fails = False
        elif roll < 0.58:
            with chance.choice(simulation.files).getbuffer() as spilled:
                spilled[:4] = bytes(len(spilled[:4]))
        else:
            for _ in range(chance.randint(1, 12)):
                simulation.step()
    simulation.drain()
    return simulation.stepper.stats()


@pytest.mark.parametrize("kind", GEOMETRIES)
def test_every_span_reads_what_was_written_for_its_own_prefix(kind):
    played = [play(kind, seed) for seed in range(12)]

    assert sum(stats.preemptions for stats in played) > 0
    assert 0 < sum(s.accepted_tokens for s in played) < sum(s.drafted_tokens for s in played)
    for pool in range(len(GEOMETRIES[kind].pools)):
        assert sum(stats.pools[pool].restored_blocks for stats in played) > 0
