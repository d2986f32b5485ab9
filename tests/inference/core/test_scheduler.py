"""Who is served when, with no model."""

from inference.request import IDLE_PRIORITY
from tests.inference.core.simulation import Simulation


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
        sizes = simulation.step()
        assert sizes == {stream: 1, document: 32}


def test_a_stream_with_forced_tokens_does_not_wait_for_a_document():
    simulation = Simulation()
    document = simulation.add([2] * 640)
    stream = simulation.add([1], 100)
    while not stream.generated:
        simulation.step()
    for _ in range(6):
        stream.tokens += [4, 5, 6]
        sizes = simulation.step()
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
    assert set(simulation.step()) == {*batch[:4], *later, own_chat}
    simulation.drain()
    assert (len(simulation.finished), simulation.scheduler.preemptions) == (12, 0)


def test_idle_work_runs_only_while_nothing_else_does():
    simulation = Simulation()
    title = simulation.add([1] * 5, 10, priority=IDLE_PRIORITY)
    simulation.step()
    reply = simulation.add([2] * 5, 20)
    while reply not in simulation.finished:
        assert list(simulation.step()) == [reply]
    assert list(simulation.step()) == [title]


def test_evicted_blocks_come_back_from_the_spill_store_unless_the_request_opted_out():
    for spill, cached in [(True, 96), (False, 0)]:
        simulation = Simulation(tokens=128, spill_blocks=20)
        for prompt in ([1] * 100, [2] * 127, [1] * 100):
            sequence = simulation.add(prompt, cache_spill=spill)
            simulation.drain()
        assert sequence.cached_tokens == cached
