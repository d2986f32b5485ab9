"""Ordinary code, settings and prose are kept, and what only looks like them is not."""

import random
import string

import pytest

from safety import PRESETS, Moderator, OutputGuard, Rules, WordList


def redacted(text, preset="workplace"):
    """As a message, and as a reply that comes a character at a time."""
    guard = OutputGuard(Moderator(None), PRESETS[preset])
    streamed = "".join(map(guard.feed, text)) + guard.finish()
    assert streamed == Moderator(None).check_message(text, PRESETS[preset]).text
    return streamed


@pytest.mark.parametrize(
    "text",
    [
        "first_pass = results2023",
        "FIRST_PASS=results2023",
        "boarding_pass: BA2490",
        "BOARDING_PASS=BA2490 LOW_PASS=2400Hz",
        "second_pass = results2023q4",
        "PWD=/2024/reports",
        "connect(auth_token=saved_value_2)",
        '{"boarding_pass": "LH1234A", "second_pass": "complete"}',
        "render_pass = shadowMap2\nforward_pass = layer1_out",
        "ski_pass: Zermatt2025, season_pass is 2024-25A",
        "proxy_pass: http://backend2:8080",
        "PWD=/srv/app2/releases",
        "OLDPWD=/tmp/tmp.x8Kq2LmZ PWD=/home/user1",
        r"pwd: C:\Users\ana2\src",
        '{"PWD": "/var/lib/jenkins"}',
        "My pwd is ~/code/app2.",
        "password = hashed_pw2",
        "connect(user=name, password=db_pw2)",
        "login({ email, password: userInput2 })",
        "self.password = DEFAULT_PW_2",
        "if password==entered2:",
        "The password is SHA256-hashed.",
        "Reset your password: https://id.corp.net/reset2",
        "Forgot password: desk2@corp.net",
        "last_changed_password: 2024-01-15T10:00:00Z",
        "'password' => 'required|min:8'",
        "next_token = candidates_top5",
        'pad_token = "extra_id_100"',
        "token = nextLexeme2024",
        "secret: tls-cert-2024",
        "private_key: ~/.ssh/id_ed25519",
        'private_key = "certs/server2024.pem"',
        "api_key = settings_key_v2",
        "Basic HTML5/CSS3/JavaScript skills",
        "sk-learn-style-estimators-2024",
        "http://localhost:8080?to=ana@corp.net",
        "oci://nginx:1.25@sha256:ab12",
        "postgres://user:pass@localhost/db",
    ],
)
def test_ordinary_text_is_kept(text):
    assert redacted(text) == text


def test_a_repository_and_a_picture_are_no_mail_addresses():
    text = "git clone git@github.com:a/b.git, then add icon@2x.png"
    assert redacted(text, "strict") == text


@pytest.mark.parametrize(
    ("context", "value", "label"),
    [
        ("My password is {}", "hunter22", "password"),
        ("My password is {}, I think", "blue_sky42", "password"),
        ("My password is {}", "Password123!", "password"),
        ("password = {}", "hunter22", "password"),
        ("password: {}\nport: 22", "blue_sky42", "password"),
        ("**Password:** {}", "blueSky42", "password"),
        ("mysql --password={} shop", "my_db_2024", "password"),
        ("login(password='{}')", "my_db1", "password"),
        ("DB_PASS={}", "hunter22", "password"),
        ("NAS_PASS={}", "hunter22", "password"),
        ('export JENKINS_PASS="{}"', "summer2024", "password"),
        ("  BACKUP_PASS: {}", "Winter2024", "password"),
        ("minio_pass = {}", "k9x2m4q7z1", "password"),
        ("git_pass: {}", "p@ssw0rd!", "password"),
        ("smtp_pass: {}", "winter2024", "password"),
        ("GRAFANA_PASS={}", "xK9fq2LmZ7", "password"),
        ("nas_pass = '{}'", "Tr0ub4dor&3", "password"),
        ("Server=db;Uid=sa;Pwd={};", "my_db_2024", "password"),
        ("MYSQL_PWD={}", "s3cr3tpw", "password"),
        ("password={}", "/xK9fq2LmZ7", "password"),
        ("JWT_SECRET={}", "my_jwt_key_2024", "key"),
        ("TOKEN={}", "superSafeKey2024", "key"),
        ("ACCESS_KEY={}", "minio-admin-2024", "key"),
        ("client_secret: {}\nport: 1", "correct-horse-battery-9", "key"),
        ("Authorization: Bearer {}", "dev-access-2024-local", "key"),
        ("api_key = {}", "abcdefgh12345678", "key"),
        ("token: {}", "123e4567-e89b-12d3-a456-426614174000", "key"),
        ("aws_secret_access_key = {}", "/Jalr3UtnFEMI/K7MDENG/bPxRfiCY9zq", "key"),
        ("Authorization: Basic {}", "YWxhZGRpbjpvcGVuc2VzYW1l", "key"),
    ],
)
def test_a_secret_is_removed(context, value, label):
    assert redacted(context.format(value)) == context.format(f"[{label} removed]")


def test_random_keys_are_not_taken_for_words():
    chance, moderator = random.Random(1), Moderator(None)
    signs = string.ascii_letters + string.digits + "_-"
    keys = [f"{''.join(chance.choices(signs, k=31))}7" for _ in range(1000)]
    texts = (moderator.check_message(f"token = {key}", PRESETS["workplace"]).text for key in keys)
    assert set(texts) == {"token = [key removed]"}


def test_a_finding_names_the_entry_as_the_admin_wrote_it():
    rules = Rules({}, (WordList("Codes", words=("Red Kite", "нет"), patterns=(r"PRJ-\d+",)),))
    spans = Moderator(None).check_message("rеd_kite, НЕТ, PRJ-12", rules).spans
    assert [span.entry for span in spans] == ["Red Kite", "нет", r"PRJ-\d+"]
