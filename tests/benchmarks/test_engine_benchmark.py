"""What the benchmark counts and how it reports it. How fast anything is, is not tested."""

import json
import shutil
import xml.etree.ElementTree as ET

import pytest
from tokenizers import Tokenizer

from benchmarks.engine import BenchmarkError, arguments, publish, results, tables, workloads
from benchmarks.engine.bench import Bench
from benchmarks.engine.client import Client, read_reply
from benchmarks.engine.peers import LlamaCpp
from tests.support.engines import SMALL_MODEL
from tests.support.scripted_engine import Break, Fail, Refusal, Reply, ScriptedEngine


@pytest.fixture(scope="module")
def bench():
    return Bench(SMALL_MODEL, Tokenizer.from_pretrained(SMALL_MODEL), "int8", threads=1, rounds=3)


@pytest.fixture
def server():
    with ScriptedEngine(Reply("word " * 200, cached_tokens=5)) as engine:
        yield engine


@pytest.mark.parametrize(
    ("name", "requests", "tokens"),
    [("decode", 1, 95), ("deep", 1, 95), ("batch", 16, 16 * 96), ("team", 24, 24 * 64)],
)
def test_a_workload_counts_the_tokens_written(bench, server, name, requests, tokens):
    work = workloads.WORKLOADS[name](Client(f"{server.url}/v1/"), bench.prompts())
    assert (len(server.requests), work.tokens) == (requests, tokens)
    assert all(body["temperature"] == 0 and body["ignore_eos"] for body in server.requests)


def test_cached_tokens_do_not_count_as_read(bench, server):
    work = workloads.prefill(Client(server.url), bench.prompts())
    messages = server.requests[0]["messages"]
    assert work.tokens == Client(server.url).call("/tokenize", {"messages": messages})["count"] - 5


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_a_stream_in_vllms_shape_is_timed_from_its_first_reasoning(field):
    deltas = [{"role": "assistant", "content": ""}, {field: "Hm"}, {"content": "Yes", field: None}]
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": None}
    chunks = [*({"choices": [{"delta": each}]} for each in deltas), {"choices": [], "usage": usage}]
    reply = read_reply(0, list(enumerate(map(json.dumps, chunks))))
    assert (reply.arrivals, reply.tokens, reply.tokens_read) == ([1, 2], 2, 9)


def test_prose_has_the_length_asked_for(bench):
    assert len(bench.tokenizer.encode(bench.prompts().prose(400)).ids) == 400


def test_servers_alternate_on_the_same_prompts_and_each_round_has_new_ones(bench):
    order = []

    def measure(client, seed):
        order.append(client)
        return bench.prompts(seed).prose(50)

    samples = bench.alternate({"ours": "A", "theirs": "B"}, measure)
    assert "".join(order) == "ABBAAB"
    assert samples["ours"] == samples["theirs"]
    assert len(set(samples["ours"])) == 3


@pytest.mark.parametrize("fault", [Refusal(429), Reply("a ", Fail()), Reply("a ", Break())])
def test_a_failed_reply_is_never_a_figure(bench, server, fault):
    server.script(fault)
    with pytest.raises(BenchmarkError):
        workloads.decode(Client(server.url), bench.prompts())


def test_screening_keeps_each_faster_flag_and_is_done_once(bench, tmp_path, monkeypatch):
    def rate(self, options, workload, bench):
        if "--no-repack" in options:
            raise BenchmarkError("unknown flag")
        return 10 + ("-fa on" in options) + ("-ub 128" in options)

    peer = LlamaCpp(tmp_path, tmp_path, tmp_path / "flags.json")
    monkeypatch.setattr(LlamaCpp, "_try", rate)
    best = peer._best_flags("prefill", bench)
    assert best.endswith("-fa on -ub 128")
    monkeypatch.delattr(LlamaCpp, "_try")
    assert peer._best_flags("prefill", bench) == best


def test_results_gather_and_are_published_in_place(bench, tmp_path):
    stored, page = tmp_path / "results.json", tmp_path / "results.md"
    for ours in ([1, 1, 1], [20, 90, 40]):
        samples = {"hearth": ours, "peer": [10, 30, 10], "share": [0.5]}
        results.add(stored, bench.result("speed", "decode", samples, peer="<b>|"), "a machine")
    assert len(json.loads(stored.read_text())["results"]) == 1

    shutil.copy(publish.DOCS / page.name, page)
    publish.publish(stored, tmp_path)
    publish.publish(stored, tmp_path)
    assert page.read_text().count("| 40.0 | 50% | 10.0 | **3.00×** (2.00–4.00) | <b>\\| |") == 1
    assert "## The app under load" in page.read_text()
    assert {"3.0×", "■ <b>|"} <= set(ET.parse(tmp_path / publish.CHART).getroot().itertext())


def test_each_side_is_compared_with_its_own_unquantized_perplexity():
    scored = [
        results.Result("perplexity", "m", weights, "", {"hearth": [a], "peer": [b]}, {"peer": "p"})
        for weights, a, b in [("none", 10, 20), ("int4", 11, 21)]
    ]
    assert "| 11.000 (+10.00%) | 21.000 (+5.00%) |" in tables.render("a machine", scored)


def test_a_figure_without_its_data_is_refused_if_asked_for_and_otherwise_left_out(capsys):
    assert "perplexity" not in arguments.parse([]).only
    with pytest.raises(SystemExit):
        arguments.parse(["--only", "perplexity"])
    assert "perplexity needs --text" in capsys.readouterr().err
