"""Where a model with windows or a recurrent state can resume, and what that costs its pools."""

import pytest

from hearth_kernels.ops import MAX_ROWS, RELEASED
from inference.cache.pools import Cache
from inference.request import Image, Request
from tests.inference.core.simulation import GEOMETRIES, Simulation

SYSTEM, OPENING = [3] * 200, [4] * 20  # what a template writes before a reply
each_kind = pytest.mark.parametrize("kind", ["windowed", "only windows", "recurrent", "everything"])


def ask(simulation, messages, max_tokens=1, *, salt="ann", wait=True):
    prompt, points = [], []
    for message in messages:
        prompt += message
        points.append(len(prompt))
    options = {"resume_points": points, "cache_salt": salt, "cache_salt_from": points[0]}
    return (simulation.reply if wait else simulation.add)(prompt + OPENING, max_tokens, **options)


def answer(sequence):
    return OPENING + sequence.tokens[len(sequence.request.prompt) :]


def floor(position):
    return position // 16 * 16


@each_kind
@pytest.mark.parametrize("disturbance", ["none", "spilled"])
def test_a_chat_resumes_wherever_it_goes_on(kind, disturbance):
    is_spilled = disturbance == "spilled"
    simulation = Simulation(
        kind, tokens=1024 if is_spilled else 8192, spill_blocks=500 * is_spilled
    )

    def cached(*messages, **options):
        for other in range(6 * is_spilled):
            ask(
                simulation,
                [[100 + other] * 90, [99] * 70, [98] * 60],
                salt=str(simulation.computed),
            )
        return ask(simulation, messages, **options).cached_tokens

    question = [5] * 150
    first = ask(simulation, [SYSTEM, question], 100)

    assert cached(SYSTEM, question, answer(first), [6] * 30) == floor(370 + 99), "the next turn"
    assert cached(SYSTEM, question) == floor(370), "a regenerate"
    assert cached(SYSTEM, question, [7] * 50, [6] * 30) == floor(350), "its reasoning dropped"
    assert cached(SYSTEM, [8] * 150) == floor(200), "an edit"
    assert cached(SYSTEM, question, salt="bob") == floor(200), "another person"
    restored = [pool.restored_blocks > 0 for pool in simulation.stepper.stats().pools]
    assert restored == [is_spilled] * len(restored)


@each_kind
def test_a_plain_completion_resumes_after_its_prompt_and_after_its_reply(kind):
    simulation = Simulation(kind)
    first = simulation.reply([3] * 160, 70)
    assert simulation.reply([*first.tokens, 9]).cached_tokens == floor(229)
    assert simulation.reply([3] * 160).cached_tokens == 144


@each_kind
def test_a_warmed_prompt_is_not_read_again(kind):
    simulation = Simulation(kind)
    simulation.reply([3] * 160, 0)
    assert simulation.reply([3] * 160 + [4] * 5).cached_tokens == 160


@each_kind
def test_another_question_about_a_document_resumes_near_its_end(kind):
    simulation = Simulation(kind, tokens=4096)
    found = [simulation.reply([3] * 3000 + [ending] * 60).cached_tokens for ending in (4, 5, 6)]
    assert found[1] >= 2900
    assert found[2] == floor(3000)


@each_kind
@pytest.mark.parametrize("chunk", [64, 600])
def test_choices_read_their_prompt_once(kind, chunk):
    simulation = Simulation(kind, tokens=4096, chunk=chunk, rows=512)
    for _ in range(4):
        simulation.add([3] * 200)
    simulation.drain()
    assert simulation.computed == 200 + 3 * 8


def test_choices_share_their_window_and_so_run_together():
    simulation = Simulation("only windows", tokens=16 * 8)
    choices = [simulation.add([3] * 49, 10) for _ in range(4)]
    while not choices[-1].generated:
        simulation.step()
    assert set(simulation.step()) == set(choices)


@pytest.mark.parametrize(("blocks", "reached"), [(36, 32), (38, 96)])
def test_skipping_past_a_shared_window_needs_spare_blocks(blocks, reached):
    cache = Cache(GEOMETRIES["only windows"], [blocks])
    earlier, short, long = (cache.table([3] * n, Request([3] * n, 1)) for n in (97, 33, 1200))
    earlier.extend(97, cache.spare([earlier]))
    earlier.settle()
    earlier.release()
    for table in (short, long):
        table.adopt(32, cache.spare([]))

    long.adopt(1199, cache.spare([short, long]))

    assert (long.computed, cache.spare([short, long])) == (reached, [0])


@each_kind
def test_a_preempted_reply_loses_less_than_a_block(kind):
    simulation = Simulation(kind, max_running=1)
    other = simulation.add([3] * 100, 90, priority=5)
    while other.generated < 70:
        simulation.step()
    simulation.add([4] * 5)
    simulation.drain()
    assert simulation.computed == 5 + (100 + 89) + 169 % 16


@pytest.mark.parametrize("kind", ["windowed", "recurrent"])
def test_a_long_prompt_and_reply_do_not_flush_another_chat(kind):
    simulation = Simulation(kind, tokens=8192, chunk=500, rows=512, speculation="ngram")
    first = ask(simulation, [SYSTEM, [5] * 150], 20)
    ask(simulation, [[9] * 100] * 60, 400, salt="bob")
    assert ask(simulation, [SYSTEM, [5] * 150, answer(first), [6]]).cached_tokens == floor(389)


def test_a_window_holds_only_what_can_be_seen():
    simulation = Simulation("windowed", tokens=4096)
    sequence = simulation.add([3] * 2000, 100)
    while sequence.generated < 99:
        simulation.step()
    window, full = simulation.stepper.stats().pools
    assert (window.blocks_in_use, full.blocks_in_use) == (4, 132)
    assert sequence.table.blocks[0][:128] == [RELEASED] * 128
    assert window.blocks_total < full.blocks_total / 3


def test_a_reply_touches_few_states_however_long_it_is():
    simulation = Simulation("recurrent", states=50)
    simulation.reply([3] * 100, 500)
    assert (simulation.runner.pools[-1] != 0).sum() == 3


def test_keys_and_values_are_not_taken_without_their_state():
    simulation = Simulation("recurrent", states=2)
    simulation.reply([3] * 100)
    simulation.reply([4] * 40, 40)
    assert simulation.reply([3] * 100).cached_tokens == 0


def test_a_snapshot_that_may_not_be_spilled_is_not():
    simulation = Simulation("recurrent", states=2, spill_blocks=9)
    simulation.reply([3] * 100, cache_spill=False)
    simulation.reply([4] * 5, 20, cache_spill=False)
    assert not any(file.getvalue() for file in simulation.files)
    assert simulation.reply([3] * 100).cached_tokens == 0


def test_an_image_that_sees_ahead_is_not_starved_by_a_full_batch():
    simulation = Simulation("full", tokens=8192, max_running=64, rows=MAX_ROWS)
    for number in range(40):
        simulation.add([number], 100)
    simulation.step()
    image = {"images": [Image(b"1", (3,), list)], "together": [(3, 503)]}
    sequence = simulation.add([50] * 510, **image)
    assert [simulation.step()[sequence] for _ in range(3)] == [3, 500, 7]
