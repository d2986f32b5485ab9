"""Two real processes, on tiny models with a real tokenizer."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest
import torch

from inference.hub import model_folder
from tests.support.engines import ROOT, SMALL_MODEL, EngineProcess, free_port
from tests.support.models import FAMILIES, random_model
from tests.support.scripted_engine import wait_until

FLAGS = ("--threads", "1", "--kv-tokens", "512")
EXACT = (*FLAGS, "--quantization", "none")
PROMPTS = [[*range(100, 170), *[first] * 9] for first in (5, 6, 7)]


class Tiny:
    def __init__(self, folder, **config):
        self.folder, self.env = folder, {"HEARTH_CACHE": str(folder / "cache")}
        self.env["HEARTH_MODEL_IMPL"] = "native"  # `error` is the comparison with transformers
        self.original = random_model(folder, vocab_size=49152, **config)
        for name in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copy(model_folder(SMALL_MODEL) / name, folder)

    def engine(self, *flags):
        return EngineProcess(*flags, model=self.folder, env=self.env)

    def error(self, url):
        """The largest gap between the engine's logprobs and those of transformers."""
        worst = 0.0
        for prompt, choice in zip(PROMPTS, complete(url, PROMPTS), strict=True):
            found = torch.tensor(choice["logprobs"]["token_logprobs"])
            tokens = torch.tensor([prompt])
            for logprob in found:
                best = self.original(tokens, logits_to_keep=1).logits[0, 0].log_softmax(0).max(0)
                tokens = torch.cat([tokens, best.indices.view(1, 1)], 1)
                worst = max(worst, abs(float(best.values - logprob)))
        return worst


def complete(url, prompts, **fields):
    body = {"model": "default", "prompt": prompts, "max_tokens": 10, "ignore_eos": True}
    body |= {"temperature": 0, "logprobs": 0} | fields
    response = httpx.post(f"{url}/v1/completions", json=body, timeout=120, trust_env=False)
    return response.raise_for_status().json()["choices"]


def ranks_of(process):
    children = psutil.Process(process.pid).children()
    return sorted(children, key=lambda child: child.environ()["RANK"])


def wait_for_end(processes):
    def is_gone(process):
        with suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    wait_until(lambda: all(map(is_gone, processes)), "the ranks to end")


def wait_for_health(url):
    def is_ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False, verify=False).is_success
        return False

    wait_until(is_ready, "the ranks to serve", timeout=240, pause=0.2)


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    return Tiny(tmp_path_factory.mktemp("dense"), tie_word_embeddings=True, mlp_bias=True)


@pytest.fixture(scope="module")
def experts(tmp_path_factory):
    return Tiny(tmp_path_factory.mktemp("experts"), **FAMILIES["qwen3 moe"])


@pytest.mark.parametrize(
    ("model", "split"), [("dense", "--tensor-parallel"), ("experts", "--pipeline-parallel")]
)
def test_two_ranks_batch_cache_spill_and_speculate_as_one_process_does(request, model, split):
    tiny = request.getfixturevalue(model)
    drafting = ("--speculation", "draft", "--draft-model", str(tiny.folder))
    with tiny.engine(split, "2", *EXACT, *drafting) as engine:
        assert tiny.error(engine.url) < 1e-3
        stats = engine.stats()
        assert stats["accepted_tokens"] > 0
        assert stats["computed_tokens"] < 2 * len(PROMPTS[0])  # the common start was read once

        complete(engine.url, [list(range(1000, 1500))], max_tokens=1)  # evicts them
        assert tiny.error(engine.url) < 1e-3
        assert engine.stats()["restored_tokens"] >= 64

        wait_until(lambda: all(rank["step_seconds"] > 0 for rank in engine.stats()["ranks"]))
        ranks = ranks_of(engine.process)
        listening = [c for rank in ranks for c in rank.net_connections() if c.status == "LISTEN"]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    wait_for_end(ranks)  # though their launcher was killed


def test_a_hung_rank_ends_the_group_which_starts_again_and_packs_what_it_lacks(dense):
    tokens = torch.tensor(PROMPTS[:1])
    exact = dense.original(tokens).logits[0].log_softmax(1).gather(1, tokens.T[1:]).flatten()

    def error_in_int8():
        (echo,) = complete(engine.url, PROMPTS[0], echo=True, max_tokens=0)
        return (torch.tensor(echo["logprobs"]["token_logprobs"][1:]) - exact).abs().mean()

    with dense.engine("--tensor-parallel", "2", *FLAGS) as engine:
        assert error_in_int8() < 0.1
        ranks = ranks_of(engine.process)
        next(dense.folder.glob("cache/weights/*rank-1-of-2x1.int8")).unlink()
        ranks[1].suspend()
        with pytest.raises(httpx.TransportError):  # which tells a client to try again
            complete(engine.url, PROMPTS)
        wait_for_end(ranks)
        assert "Rank 1 has been silent for 6 s" in engine.log()
        wait_for_health(engine.url)
        assert error_in_int8() < 0.1  # rank 0 had its weights, yet joined in the calibration

        ranks = ranks_of(engine.process)
        ranks[0].suspend()
        wait_for_end(ranks)
        assert "Rank 0 has been silent for 6 s" in engine.log()


def test_a_rank_that_lives_but_is_stuck_in_a_step_ends_the_group(dense, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, time\n"
        "if os.environ.get('RANK') == '1':\n"
        "    from hearth_kernels.cpu.runner import CpuRunner\n"
        "    run = CpuRunner.run\n"
        "    CpuRunner.run = lambda self, spans: (\n"
        "        time.sleep(600) if spans[0].position > 70 else run(self, spans))\n"
    )
    env = dense.env | {"PYTHONPATH": f"{tmp_path}:{ROOT}:{ROOT / 'kernels'}"}
    with EngineProcess("--tensor-parallel", "2", *EXACT, model=dense.folder, env=env) as engine:
        with pytest.raises(httpx.TransportError):
            complete(engine.url, PROMPTS)
        assert "for 6 s, so the group ends. Ranks still computing: 1." in engine.log()


def test_two_groups_that_start_together_both_get_their_packed_weights(dense, tmp_path):
    """Each has another late rank, which would leave each with the lock that the other needs."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, time\n"
        "if os.environ.get('RANK') == os.environ['LATE_RANK']:\n"
        "    from hearth_kernels.cpu.backend import CpuBackend\n"
        "    load = CpuBackend.load\n"
        "    def late(*arguments):\n"
        "        CpuBackend.load = load\n"
        "        time.sleep(3)\n"
        "        return load(*arguments)\n"
        "    CpuBackend.load = late\n"
    )
    env = {"HEARTH_CACHE": str(tmp_path), "PYTHONPATH": f"{tmp_path}:{ROOT}:{ROOT / 'kernels'}"}
    engines = [
        EngineProcess(
            "--tensor-parallel", "2", *FLAGS, model=dense.folder, env=env | {"LATE_RANK": rank}
        )
        for rank in "01"
    ]
    with ExitStack() as running:
        for engine in engines:
            running.callback(engine.start(wait=False).stop)
        for engine in engines:
            wait_for_health(engine.url)
        first, second = (complete(engine.url, PROMPTS[0])[0]["text"] for engine in engines)
        assert first == second


def test_torchrun_spreads_experts_and_restarts_a_dead_rank(experts):
    port = free_port()
    url, command = f"http://127.0.0.1:{port}", [sys.executable, "-m", "torch.distributed.run"]
    command += ["--nproc-per-node=2", "--max-restarts=1", "--local-addr=127.0.0.1"]
    command += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "manage.py", "engine"]
    command += [f"--model={experts.folder}", f"--port={port}", "--tensor-parallel=2", *EXACT]
    env = os.environ | experts.env | {"GLOO_SOCKET_IFNAME": "lo"}
    with subprocess.Popen(command, cwd=ROOT, env=env) as torchrun:
        try:
            wait_for_health(url)
            ranks = ranks_of(torchrun)
            ranks[1].kill()
            wait_for_end(ranks)
            wait_for_health(url)
            assert experts.error(url) < 1e-3
        finally:
            torchrun.terminate()


def test_a_forbidden_split_ends_the_command_with_the_cause():
    with pytest.raises(RuntimeError, match=r"(?s)exited with 2:.*9 attention heads") as failure:
        EngineProcess("--tensor-parallel", "2").start()
    assert "Traceback" not in str(failure.value)
