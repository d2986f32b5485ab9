import json
import os
import socket
import subprocess
import sys

import pytest

from retrieval.loading import GRANITE
from tests.support.engines import ROOT, SMALL_MODEL, free_port
from tests.support.scripted_engine import ScriptedEngine


@pytest.fixture
def doctor(tmp_path):
    def run(**variables):
        environment = os.environ | {
            "HEARTH_DATA": str(tmp_path / "data"),
            "HEARTH_MODEL": SMALL_MODEL,
            "COLUMNS": "10000",  # or pytest's own would wrap the report
        }
        command = [sys.executable, ROOT / "manage.py", "doctor"]
        return subprocess.run(
            command, env=environment | variables, capture_output=True, text=True, check=False
        )

    return run


def test_a_sound_installation_passes_on_an_empty_data_folder(doctor):
    result = doctor()
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"ok      Model: {SMALL_MODEL} is here" in result.stdout
    assert "ok      Database" in result.stdout


def test_the_settings_of_a_store_are_read_together(doctor):
    keys = {"HEARTH_S3_KEY_ID": "id", "HEARTH_S3_SECRET": "secret"}
    report = doctor(HEARTH_S3_URL=f"http://127.0.0.1:{free_port()}/uploads", **keys).stdout
    assert "needs HEARTH_S3_KEY_ID" not in report
    assert "ok      Database" in report


def test_every_fault_is_named_with_its_remedy(doctor, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    for name in ("tokenizer.json", "model.safetensors"):
        (tmp_path / name).touch()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = doctor(
            HEARTH_MODEL=str(tmp_path),
            HEARTH_THREADS="many",
            HEARTH_CONTEXT="1",
            HEARTH_MODLE="x",
            HEARTH_EMBEDDER="/no/such/folder",
            HEARTH_QDRANT_URL=f"http://127.0.0.1:{deaf.getsockname()[1]}",
            no_proxy="127.0.0.1",
            HEARTH_REDIS_URL=f"redis://:hush@127.0.0.1:{deaf.getsockname()[1]}",
        )
    assert result.returncode == 1
    for words in (
        "HEARTH_THREADS must be a whole number",
        "HEARTH_CONTEXT must be a whole number",
        "Did you mean HEARTH_MODEL?",
        "correct HEARTH_REDIS_URL",
        "correct HEARTH_QDRANT_URL",
        "Correct HEARTH_EMBEDDER",
        "bert is not a causal language model",
        "Found 6 faults and 1 warning.",
    ):
        assert words in " ".join(result.stdout.split())
    assert "hush" not in result.stdout + result.stderr


def test_an_engine_elsewhere_is_asked_instead_of_this_machine(doctor, tmp_path):
    (tmp_path / "damaged").write_text("not a database, and long enough for SQLite to see that")
    with ScriptedEngine() as engine:
        result = doctor(
            HEARTH_ENGINE_URL=engine.url, HEARTH_DATABASE_URL=f"sqlite:///{tmp_path}/damaged"
        )
    assert "ok      Engine: It is ready" in result.stdout
    assert "FAULT   Database" in result.stdout
    assert "Processor" not in result.stdout


def test_without_a_model_it_names_the_default_and_why_that_cannot_be_had(doctor, tmp_path):
    result = doctor(
        HEARTH_MODEL="", HEARTH_THREADS="1", HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path)
    )
    assert "the default is ibm-granite/granite-4.0-350m in int8" in result.stdout
    assert "the hub cannot be reached" in result.stdout
    assert f"FAULT   Moderation model: {GRANITE} is not here" in result.stdout
    assert f"hf download {GRANITE} " in result.stdout
    assert result.returncode == 1
