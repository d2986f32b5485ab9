import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.conf import settings

from chatapp.base import config, datafolder


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("HEARTH_CONTEXT", "8k", "whole number of at least 256, not '8k'"),
        ("HEARTH_CONTEXT", "10", "at least 256"),
        ("HEARTH_THREADS", "-1", "whole number"),
        ("HEARTH_QUANTIZATION", "int3", "one of none, int8, int4"),
        ("HEARTH_ENGINE_URL", "localhost:8001", "starts with http://"),
        ("HEARTH_ENGINE_URL", "http://", "starts with http://"),
        ("HEARTH_REDIS_URL", "redis://host:port", "valid host and port"),
        ("HEARTH_ORIGIN", "https://example.com/chat", "only a scheme and host"),
        ("HEARTH_BASE_PATH", '/a"><b', "a path such as /chat"),
        ("HEARTH_BASE_PATH", "/../x", "a path such as /chat"),
        ("HEARTH_DATA", __file__, "is a file"),
    ],
)
def test_a_bad_setting_is_named_with_what_would_do(name, value, cause):
    with pytest.raises(config.ConfigError, match=f"^{name} must be") as refusal:
        config.load({name: value})
    assert cause in str(refusal.value)


def test_a_bad_address_is_not_repeated_since_it_may_hold_a_password():
    with pytest.raises(config.ConfigError) as refusal:
        config.load({"HEARTH_DATABASE_URL": "mysql://user:hunter2@host/db"})
    assert "hunter2" not in str(refusal.value)


def test_settings_are_taken_as_people_write_them():
    loaded = config.load(
        {
            "HEARTH_BASE_PATH": "chat/",
            "HEARTH_ORIGIN": "https://Chat.Example.com:443/",
            "HEARTH_CONTEXT": " 2048\r",
            "HEARTH_MODEL": "",
        }
    )
    assert (loaded.base_path, loaded.origin) == ("/chat", "https://chat.example.com")
    assert (loaded.context, loaded.model) == (2048, None)


def test_a_misspelt_setting_gets_a_suggestion():
    assert config.misspellings({"HEARTH_MODLE": "x", "HEARTH_DATA": "x", "PATH": "x"}) == [
        "HEARTH_MODLE is not a setting and is ignored. Did you mean HEARTH_MODEL?"
    ]


def test_processes_that_start_together_share_one_private_secret_key(tmp_path):
    def start(_):
        datafolder.prepare(tmp_path / "data")
        return datafolder.secret_key(tmp_path / "data")

    with ThreadPoolExecutor(8) as pool:
        (key,) = set(pool.map(start, range(8)))
    (stored,) = (tmp_path / "data").iterdir()
    assert len(key) >= 50
    assert stat.S_IMODE(stored.stat().st_mode) == 0o600
    assert stat.S_IMODE(stored.parent.stat().st_mode) == 0o700
    assert not settings.DEBUG
