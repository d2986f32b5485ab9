import signal
import socket
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from inference.client import EngineClient, StreamBrokenError, TextDelta
from inference.options import EngineOptions, ModelError
from inference.protocol import ChatRequest
from inference.server import loading
from inference.server.command import parse_flags
from tests.support.engines import SMALL_MODEL, EngineProcess
from tests.support.scripted_engine import wait_until


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--tensor-parallel", "0"], "--tensor-parallel"),
        (["--tensor-parallel", "8", "--pipeline-parallel", "9"], "at most 64"),
        (["--host", "0.0.0.0"], "HEARTH_ENGINE_KEY"),
        (["--host", ""], "HEARTH_ENGINE_KEY"),
        (["--threads", "0"], "--threads: '0' is not a whole number from 1 to 1024"),
        (["--port", "70000"], "--port"),
        (["--draft-model", "d", "--speculation", "off"], "--draft-model"),
    ],
)
def test_bad_flags_are_refused_with_the_cause(flags, cause, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse_flags(["--model", "m", *flags], has_key=False)
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_the_context_comes_from_the_flag_or_else_the_environment(monkeypatch):
    monkeypatch.setenv("HEARTH_CONTEXT", "900")
    assert parse_flags(["--model", "m"], has_key=False).context == 900
    assert parse_flags(["--model", "m", "--context", "70"], has_key=False).context == 70


def test_the_large_model_is_paired_with_its_draft_if_that_can_be_had(monkeypatch, caplog):
    def options_for(name, speculation="auto"):
        loader = loading.Loader(None, None, fast_forward=True, report=lambda _: None)
        return loader.with_draft(name, EngineOptions(Path(name), speculation=speculation))

    def unreachable(name, *_):
        raise ModelError(f"{name} cannot be downloaded.")

    large = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    assert options_for(large).draft_model == loading.model_folder(SMALL_MODEL)
    assert options_for(large, "off").draft_model is None
    with pytest.raises(ModelError, match="--draft-model"):
        options_for(SMALL_MODEL, "draft")
    monkeypatch.setattr(loading, "model_folder", unreachable)
    assert options_for(large).speculation == "ngram"
    assert "cannot be downloaded. Speculating with n-grams only." in caplog.text


def test_an_engine_that_cannot_start_says_why_without_a_traceback(tmp_path):
    engine = EngineProcess(model=tmp_path)
    with pytest.raises(RuntimeError, match=r"exited with 2:\n.* it has no config\.json\.\n$"):
        engine.start()
    with (
        socket.create_server(("127.0.0.1", engine.port)),
        pytest.raises(RuntimeError, match=rf"2:\n.* cannot listen on port {engine.port}: .*\n$"),
    ):
        engine.start()


async def test_an_engine_falls_back_serves_and_ends_with_its_parent(tmp_path):
    request = ChatRequest(messages=[{"role": "user", "content": "Hi"}], ignore_eos=True)

    async def close_stdin_mid_reply(client):
        async for event in client.chat_stream(request):
            if isinstance(event, TextDelta):
                engine.process.stdin.close()

    key = {"HEARTH_ENGINE_KEY": "secret"}
    with EngineProcess("--fallback-model", SMALL_MODEL, model=tmp_path, env=key) as engine:
        assert f"Falling back to {SMALL_MODEL}." in engine.log()
        assert httpx.get(f"{engine.url}/v1/models").status_code == 401
        async with EngineClient(engine.url, "secret") as client:
            assert [card.id for card in await client.models()] == [SMALL_MODEL]
            with pytest.raises(StreamBrokenError):
                await close_stdin_mid_reply(client)
        assert engine.process.wait(60) == 0
        assert "Traceback" not in engine.log()


def test_ctrl_c_during_start_up_ends_the_engine_quietly():
    def is_listening():
        with suppress(httpx.TransportError):
            return httpx.get(f"{engine.url}/health", timeout=60)
        return False

    engine = EngineProcess().start(wait=False)
    try:
        wait_until(is_listening)
        engine.process.send_signal(signal.SIGINT)
        assert engine.process.wait(120) == 0
        assert "Traceback" not in engine.log()
    finally:
        engine.stop()
