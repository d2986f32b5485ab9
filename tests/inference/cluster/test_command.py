import socket

import pytest

from inference.cluster import command
from inference.cluster.flags import parse_layout


@pytest.fixture(autouse=True)
def pytest_keeps_its_signals(monkeypatch):
    monkeypatch.setattr(command, "stop_on_signals", lambda: None)


def test_without_ray_it_says_how_to_get_it(monkeypatch, caplog):
    monkeypatch.setattr(command, "find_spec", lambda name: None)
    assert command.main(["--model=m"]) == 2
    assert "pip install 'hearth-chat[ray]'" in caplog.text


def test_a_port_in_use_is_named_before_anything_starts(caplog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert command.main(["--model=m", f"--port={port}"]) == 2
    assert f"cannot listen on port {port}" in caplog.text


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--replicas 0", "not a whole number from 1"),
        ("--replicas 3 --max-replicas 2", "at least --replicas"),
        ("--address ray://head:10001", "not a host and port"),
        ("--host 0.0.0.0", "set HEARTH_ENGINE_KEY"),
        ("--port 0", "cannot be 0"),
        ("--gpus 1 --tensor-parallel 2", "one for each rank"),
        ("--quantization int3", "invalid choice"),
    ],
)
def test_bad_flags_are_refused_with_the_cause(flags, cause, capsys):
    with pytest.raises(SystemExit):
        parse_layout(["--model=m", *flags.split()])
    assert cause in capsys.readouterr().err


def test_replicas_get_the_engines_flags_and_this_environments_context(monkeypatch):
    monkeypatch.setenv("HEARTH_CONTEXT", "512")
    layout = parse_layout("--replicas 3 --model m --kv-tokens=99 --target-load=4".split())
    assert (layout.replicas, layout.max_replicas, layout.target_load) == (3, 3, 4)
    assert layout.engine_flags == ["--model", "m", "--kv-tokens=99", "--context=512"]
