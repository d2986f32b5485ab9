import json
from collections import Counter

import pytest

from inference.cluster.calls import Affinity, generation
from inference.cluster.policy import PrefixPolicy
from inference.protocol import ChatRequest, parse_request

IDLE = {"a": 0, "b": 0, "c": 0}


def chat(*texts, salt="ada"):
    roles = ["user", "assistant"] * len(texts)
    messages = [{"role": "system", "content": "Be brief."}]
    messages += [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
    return affinity(messages=messages, cache_salt=salt)


def affinity(**fields):
    return generation("/", json.dumps(fields).encode()).affinity


def test_a_conversation_follows_its_prefix_through_new_turns_and_edits():
    policy = PrefixPolicy()
    for replica in IDLE:
        policy.note(chat(f"To {replica}"), replica)
    for replica in IDLE:
        assert policy.choose(chat(f"To {replica}", "Hello.", "More?"), IDLE) == replica
    policy.note(chat("To a", "Hello.", "One"), "a")
    policy.note(chat("To a", "Hello.", "Other"), "b")
    assert policy.choose(chat("To a", "Hello.", "One", "Yes.", "Two"), IDLE) == "a"


def test_it_leaves_only_an_overloaded_replica_and_then_stays_where_it_went():
    policy = PrefixPolicy()
    policy.note(chat("Hi"), "a")
    second = chat("Hi", "Hello.", "More?")
    assert policy.choose(second, {"a": 3, "b": 1, "c": 0}) == "a"
    assert policy.choose(second, {"a": 50, "b": 40, "c": 40}) == "a"
    assert policy.choose(second, {"a": 4, "b": 1, "c": 0}) != "a"
    policy.note(second, "c")
    assert policy.choose(chat("Hi", "Hello.", "More?", "Yes.", "Why?"), IDLE) == "c"


def test_a_conversation_whose_replica_is_gone_gets_another():
    policy = PrefixPolicy()
    policy.note(chat("Hi"), "gone")
    assert policy.choose(chat("Hi"), IDLE) in IDLE


def test_gateways_agree_on_homes_which_are_spread_and_move_only_to_a_new_replica():
    people = [chat("Hi", salt=str(number)) for number in range(300)]
    homes = [PrefixPolicy().choose(person, IDLE) for person in people]
    assert min(Counter(homes).values()) > 75
    later = [PrefixPolicy().choose(chat("Other", salt=str(n)), IDLE | {"d": 0}) for n in range(300)]
    assert {new for old, new in zip(homes, later, strict=True) if new != old} == {"d"}


def test_a_shared_system_prompt_does_not_draw_everyone_to_one_replica():
    policy, chosen = PrefixPolicy(), []
    for number in range(60):
        chosen.append(policy.choose(new := chat(f"Question {number}", salt=None), IDLE))
        policy.note(new, chosen[-1])
    assert set(chosen) == set(IDLE)


def test_one_callers_burst_is_spread_but_pinned_calls_are_not():
    policy, loads = PrefixPolicy(), dict(IDLE)
    for number in range(30):
        loads[policy.choose(chat(f"Question {number}"), loads)] += 1
    assert max(loads.values()) <= 13
    pinned = Affinity(b"host", pinned=True)
    home = policy.choose(pinned, IDLE)
    assert policy.choose(pinned, IDLE | {home: 100}) == home


def test_prefixes_are_a_persons_own_and_plain_prompts_have_them_too():
    assert not set(chat("Hi").prefixes) & set(chat("Hi", salt="bob").prefixes)
    start = affinity(prompt="word " * 300).prefixes
    assert start
    assert affinity(prompt="word " * 300 + "more " * 300).prefixes[: len(start)] == start


def test_what_it_remembers_is_bounded():
    assert len(chat(*map(str, range(1000))).prefixes) == 64
    policy = PrefixPolicy(capacity=2)
    home = policy.choose(chat("First"), IDLE)
    away = next(replica for replica in IDLE if replica != home)
    for text in ("First", "Second", "Third"):
        policy.note(chat(text), away)
    assert [policy.choose(chat(text), IDLE) for text in ("First", "Third")] == [home, away]


@pytest.mark.parametrize("seed", ["", ', "seed": null', ', "seed": 7'])
def test_a_stream_always_has_a_seed(seed):
    body = '{"messages": [{"role": "user", "content": "Hi"}], "stream": true' + seed + "}\n"
    given = parse_request(ChatRequest, generation("/", body.encode()).body).seed
    assert given is not None
    assert (given == 7) == ("7" in seed)


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"\xff", b"[" * 10**5, b'{"messages": [1, null], "cache_salt": {"a": 1}}']
)
def test_a_malformed_body_is_passed_on_untouched(body):
    assert generation("/", body).body == body
