"""The scheduler, the block pool and the spill store, with no model.

The stand-in for KV memory records, in each slot, a digest of the tokens up to there and of the
salt of whoever wrote it. So any block that is shared, evicted or restored wrongly shows at once.
"""

import hashlib
import itertools

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from inference.cache.pool import BlockPool
from inference.cache.spill import SpillStore, in_memory
from inference.pace import Pace
from inference.request import IDLE_PRIORITY, Request
from inference.scheduler import PrefillBudget, Scheduler
from inference.sequence import Sequence

SLOT = 8


class Memory:
    block_bytes = 16 * SLOT

    def __init__(self, blocks):
        self.blocks = [bytearray(self.block_bytes) for _ in range(blocks)]

    def read_block(self, block):
        return memoryview(self.blocks[block])

    def write_block(self, block, data):
        self.blocks[block][:] = data

    def slot(self, blocks, position):
        return self.read_block(blocks[position // 16])[position % 16 * SLOT :][:SLOT]


def digest(request, tokens, position):
    salt = request.cache_salt if position >= request.cache_salt_from else ""
    return hashlib.sha256(bytes(tokens[: position + 1]) + salt.encode()).digest()[:SLOT]


class Simulation:
    """A token takes a second, so a budget's seconds are tokens."""

    def __init__(self, blocks=64, max_running=8, chunk=64, spill_blocks=0):
        self.memory = Memory(blocks)
        spill = SpillStore(self.memory, in_memory(), spill_blocks * 4096) if spill_blocks else None
        self.pool = BlockPool(blocks, spill)
        budget = PrefillBudget(chunk, chunk / 2, 16, seconds_per_restored_block=8, rows=128)
        self.scheduler = Scheduler(self.pool, max_running, Pace(1e9, 0.999), budget)
        self.arrivals = itertools.count()
        self.finished = []
        self.computed = 0

    def add(self, prompt, max_tokens=1, **options):
        sequence = Sequence(Request(prompt, max_tokens, **options), next(self.arrivals), self.pool)
        self.scheduler.add(sequence)
        return sequence

    def step(self, draft=0):
        step = self.scheduler.schedule()
        for work in step:
            if work.end == len(work.sequence.tokens):
                left = work.sequence.request.max_tokens - work.sequence.generated
                self.scheduler.add_draft(work, [9] * min(draft, left - 1))
        self.compute(step)
        for work in step:
            sequence = work.sequence
            if work.end == len(sequence.tokens):
                sequence.tokens += [sum(sequence.tokens) % 3][: sequence.request.max_tokens]
                if sequence.generated == sequence.request.max_tokens:
                    self.scheduler.remove(sequence)
                    self.finished.append(sequence)
        return step

    def compute(self, step):
        assert sum(len(work.span().tokens) for work in step) <= 128
        for work in step:
            assert work.start < work.end
            request, span = work.sequence.request, work.span()
            tokens = work.sequence.tokens + work.draft
            for position in range(span.position, span.position + len(span.tokens)):
                self.memory.slot(span.blocks, position)[:] = digest(request, tokens, position)
            self.computed += work.end - work.start
        for work in step:
            sequence = work.sequence
            for position in range(work.end):
                found = self.memory.slot(sequence.table.blocks, position)
                assert found == digest(sequence.request, sequence.tokens, position)

    def drain(self):
        for _ in range(5000):
            if not self.scheduler.sequences:
                return
            self.step()
        raise AssertionError("The scheduler makes no progress.")


class RandomTraffic(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.simulation = Simulation(blocks=9, max_running=4, chunk=40, spill_blocks=5)

    @rule(
        shared=st.sampled_from([0, 15, 16, 32, 50, 80]),
        own=st.lists(st.integers(0, 1), min_size=1, max_size=20),
        max_tokens=st.integers(0, 44),
        priority=st.sampled_from([-1, 0, 0, 0, 10, IDLE_PRIORITY]),
        salt=st.sampled_from(["ann", "bob"]),
        spill=st.booleans(),
        scored=st.sampled_from([False, False, True]),
    )
    def arrive(self, shared, own, max_tokens, priority, salt, spill, scored):
        self.simulation.add(
            [5] * shared + own,
            max_tokens,
            priority=priority,
            cache_salt=salt,
            cache_salt_from=20,
            cache_spill=spill,
            prompt_logprobs=scored,
        )

    @rule(steps=st.integers(1, 20), draft=st.sampled_from([0, 0, 3, 15]))
    def run(self, steps, draft):
        for _ in range(steps):
            self.simulation.step(draft)

    @precondition(lambda self: self.simulation.scheduler.sequences)
    @rule(data=st.data())
    def abort(self, data):
        scheduler = self.simulation.scheduler
        scheduler.remove(
            scheduler.sequences[data.draw(st.integers(0, len(scheduler.sequences) - 1))]
        )

    @invariant()
    def every_block_is_held_or_available(self):
        sequences, pool = self.simulation.scheduler.sequences, self.simulation.pool
        held = {block for sequence in sequences for block in sequence.table.blocks}
        assert len(held) + pool.available == pool.size
        assert sum(sequence.running for sequence in sequences) <= 4
        assert not any(sequence.table.blocks for sequence in sequences if not sequence.running)

    def teardown(self):
        self.simulation.drain()
        assert self.simulation.pool.available == self.simulation.pool.size
        for sequence in self.simulation.finished:
            assert sequence.cached_tokens < len(sequence.request.prompt)


TestRandomTraffic = RandomTraffic.TestCase
TestRandomTraffic.settings = settings(max_examples=100, stateful_step_count=40, deadline=None)


def test_prompts_that_arrive_together_compute_their_common_prefix_once():
    simulation = Simulation()
    for ending in range(6):
        simulation.add([7] * 160 + [ending] * (9 - ending))
    simulation.drain()
    assert simulation.computed == 160 + sum(range(4, 10))


def test_a_prompt_of_whole_blocks_still_computes_its_last_one_the_second_time():
    simulation = Simulation()
    for cached in (0, 32):
        sequence = simulation.add([1] * 48)
        simulation.drain()
        assert (sequence.cached_tokens, sequence.generated) == (cached, 1)


def test_a_salt_shares_only_the_blocks_that_end_before_it():
    simulation = Simulation()
    for salt, cached in [("ann", 0), ("bob", 32), ("ann", 96)]:
        sequence = simulation.add([1] * 100, cache_salt=salt, cache_salt_from=40)
        simulation.drain()
        assert sequence.cached_tokens == cached


def test_a_stream_gets_a_token_at_every_step_of_a_long_prompt():
    simulation = Simulation()
    stream = simulation.add([1], 100)
    simulation.step()
    document = simulation.add([2] * 640)
    while document not in simulation.finished:
        sizes = {work.sequence: work.end - work.start for work in simulation.step()}
        assert sizes == {stream: 1, document: 32}


def test_a_stream_with_forced_tokens_does_not_wait_for_a_document():
    simulation = Simulation()
    document = simulation.add([2] * 640)
    stream = simulation.add([1], 100)
    while not stream.generated:
        simulation.step()
    for _ in range(6):
        stream.tokens += [4, 5, 6]
        sizes = {work.sequence: work.end - work.start for work in simulation.step()}
        assert sizes == {stream: 4, document: 16}


def test_a_question_does_not_wait_for_a_document():
    simulation = Simulation()
    simulation.add([2] * 640)
    question = simulation.add([3] * 10)
    simulation.step()
    simulation.step()
    assert simulation.finished == [question]


def test_a_document_is_not_starved_by_questions():
    simulation = Simulation()
    document = simulation.add([2] * 320)
    for number in range(12):
        simulation.add([number + 3] * 64)
        simulation.step()
    assert document in simulation.finished


def test_the_queue_is_served_by_priority_and_then_in_order():
    simulation = Simulation(max_running=1)
    late, first, second = (simulation.add([1], 3, priority=priority) for priority in (5, 0, 0))
    simulation.drain()
    assert simulation.finished == [first, second, late]


def test_an_urgent_request_preempts_and_the_other_resumes_from_the_cache():
    simulation = Simulation(max_running=1)
    other = simulation.add([1] * 40, 10, priority=5)
    simulation.step()
    urgent = simulation.add([2] * 5, 3)
    simulation.drain()
    assert simulation.finished == [urgent, other]
    assert simulation.computed == (5 + 2) + (40 + 9) + 8


def test_one_persons_batch_leaves_half_of_the_slots_to_others():
    simulation = Simulation(max_running=8)
    batch = [simulation.add([1], 5, priority=3, cache_salt="ada") for _ in range(8)]
    simulation.step()
    later = [simulation.add([2], 5, priority=4, cache_salt="eve") for _ in range(3)]
    own_chat = simulation.add([3], 5, priority=1, cache_salt="ada")
    assert {work.sequence for work in simulation.step()} == {*batch[:4], *later, own_chat}
    simulation.drain()
    assert (len(simulation.finished), simulation.scheduler.preemptions) == (12, 0)


def test_idle_work_runs_only_while_nothing_else_does():
    simulation = Simulation()
    title = simulation.add([1] * 5, 10, priority=IDLE_PRIORITY)
    simulation.step()
    reply = simulation.add([2] * 5, 20)
    while reply not in simulation.finished:
        assert [work.sequence for work in simulation.step()] == [reply]
    assert [work.sequence for work in simulation.step()] == [title]


def test_evicted_blocks_come_back_from_the_spill_store_unless_the_request_opted_out():
    for spill, cached in [(True, 96), (False, 0)]:
        simulation = Simulation(blocks=8, spill_blocks=20)
        for prompt in ([1] * 100, [2] * 127, [1] * 100):
            sequence = simulation.add(prompt, cache_spill=spill)
            simulation.drain()
        assert sequence.cached_tokens == cached
