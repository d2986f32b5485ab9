import ssl
from datetime import timedelta

import pytest

from chatapp.base import config
from chatapp.ops import certificate
from chatapp.ops.containers import command


@pytest.fixture
def setup(tmp_path, monkeypatch):
    """Runs `hearth service setup`, and returns what nginx would serve."""
    folders = ["secrets", "tls", "own-tls"]
    for name in folders:
        (tmp_path / name).mkdir()

    def run(host):
        monkeypatch.setenv("HEARTH_ORIGIN", f"https://{host}:443")
        flags = [f"--{name}={tmp_path / name}" for name in folders]
        command.main(["setup", *flags, "--postgres=postgres:5432", "--redis=redis:6379"])
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(tmp_path / "tls/site.pem")
        return (tmp_path / "tls/site.pem").read_text()

    return run


@pytest.fixture
def own(tmp_path):
    """Gives the admin a certificate for a name, and returns it."""

    def make(name):
        both = certificate.self_signed(tmp_path / name, [certificate.x509.DNSName(name)]).decode()
        public, mark, key = both.partition("-----BEGIN PRIVATE")
        (tmp_path / "own-tls/cert.pem").write_text(public, newline="\r\n")
        (tmp_path / "own-tls/key.pem").write_text(mark + key)
        return public

    return make


def test_a_second_start_changes_nothing(setup, tmp_path):
    def secrets():
        return {file.name: file.read_text() for file in (tmp_path / "secrets").iterdir()}

    served, first = setup("chat.example.com"), secrets()
    assert (setup("chat.example.com"), secrets()) == (served, first)
    assert len(set(first.values())) == len(first) == 8


def test_a_new_name_or_a_near_end_brings_a_new_certificate(setup, monkeypatch):
    assert len({setup("chat.example.com"), setup("192.0.2.7"), setup("[2001:db8::7]")}) == 3
    monkeypatch.setattr(certificate, "_LIFETIME", timedelta(days=30))
    assert setup("localhost") != setup("localhost")


@pytest.mark.parametrize("name", ["chat.example.com", "*.example.com"])
def test_the_admins_certificate_is_served_in_place_of_the_generated_one(setup, own, name):
    setup("chat.example.com")
    public = own(name)
    assert setup("Chat.Example.com").startswith(public)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("cert.pem", "junk", "cert.pem holds no certificate"),
        ("key.pem", "junk", "key.pem must hold a key"),
        ("key.pem", None, "key.pem: No such file"),
    ],
)
def test_a_faulty_file_is_named(setup, own, tmp_path, file, content, cause):
    own("chat.example.com")
    path = tmp_path / "own-tls" / file
    path.write_text(content) if content else path.unlink()
    with pytest.raises(config.ConfigError, match=cause):
        setup("chat.example.com")


def test_a_certificate_that_browsers_would_refuse_is_refused(setup, own, tmp_path, monkeypatch):
    public = own("other.example.com")
    with pytest.raises(config.ConfigError, match=r"not for chat\.example\.com"):
        setup("chat.example.com")
    monkeypatch.setattr(certificate, "_LIFETIME", timedelta(hours=-1))
    own("chat.example.com")
    with pytest.raises(config.ConfigError, match="expired on"):
        setup("chat.example.com")
    (tmp_path / "own-tls/cert.pem").write_text(public)
    with pytest.raises(config.ConfigError, match="not the key"):
        setup("other.example.com")


def test_a_host_name_with_a_space_is_refused(setup):
    with pytest.raises(config.ConfigError, match="HEARTH_HOSTNAME must be"):
        setup("my chat")


def test_a_part_does_not_start_without_redis():
    with pytest.raises(config.ConfigError, match="Set HEARTH_REDIS_URL"):
        command.main(["worker"])


def test_a_setting_comes_from_its_file_unless_it_is_also_given(tmp_path):
    (tmp_path / "key").write_text("filed\n")
    environment = {"HEARTH_ENGINE_KEY_FILE": str(tmp_path / "key")}
    assert config.load(environment).engine_key == "filed"
    assert config.load(environment | {"HEARTH_ENGINE_KEY": "given"}).engine_key == "given"
    with pytest.raises(config.ConfigError, match="HEARTH_ENGINE_KEY_FILE must name"):
        config.load({"HEARTH_ENGINE_KEY_FILE": str(tmp_path / "absent")})
