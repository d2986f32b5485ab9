import pytest

from safety import PRESETS, Action, Category, Moderator, Rules, RulesError, WordList
from safety.wordlists import MAX_MATCHES


def redacted(text):
    return Moderator(None).check_message(text, PRESETS["strict"]).text


def listed(text, words=(), patterns=()):
    rules = Rules({}, (WordList("list", Action.REDACT, tuple(words), tuple(patterns)),))
    return Moderator(None).check_message(text, rules).text.replace("[removed]", "#")


# Joined here, so that scanners of repositories do not take them for real.
PEM = "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIEowIBAAKCAQEA7bq1\nZk3+/xQ9aaaabbbbcccc=="


@pytest.mark.parametrize(
    ("context", "value", "label"),
    [
        ("use {} now", "AKIA" + "Q3EGRZ7TLK2M5PXA", "key"),
        ("{}", "ghp_" + "a1B2c3" * 6, "key"),
        ("OPENAI={}\n", "sk-proj-" + "a1B2c3" * 6, "key"),
        ("({})", "eyJhbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxMjM0In0.dBjftJeZ4CVPmB92", "key"),
        ("Authorization: Bearer {}", "9f8e7d6c5b4a39281706", "key"),
        ('{{"api_key": "{}"}}', "9f8e7d6c5b4a3928", "key"),
        ("My password is {}.", "Tr0ub4dor&3", "password"),
        ("DB_PASSWORD='{}'", "correcthorse", "password"),
        ("postgres://app:{}@db:5432/app", "s3cr3t!", "password"),
        ("Here:\n{}\nWhy?", PEM + "\n-----END RSA PRIVATE KEY-----", "private key"),
        ("{}\nWhy does it fail?", PEM, "private key"),
        ("Write to {}.", "a.b+c@mail.example.org", "email address"),
        ("Write to {}.", "a\u200bb＠exаmple.org", "email address"),
        ("Card {} 12/29", "4111 1111 1111 1111", "card number"),
        ("{}", "378282246310005", "card number"),
        ("卡号{}。", "４１１１１１１１１１１１１１１１", "card number"),
        ("IBAN {} please", "DE89 3704 0044 0532 0130 00", "bank account"),
        ("IBAN {} BIC", "GB82WEST12345698765432", "bank account"),
        ("SSN {}", "078-05-1120", "identity number"),
        ("Ring {}, or write", "+44 20 7946 0958", "phone number"),
        ("Ring {}.", "(415) 555-0132", "phone number"),
        ("Phone: {}", "4155550132", "phone number"),
        ("from {}.", "93.184.216.34", "IP address"),
    ],
)
def test_sensitive_values_are_removed_and_their_context_kept(context, value, label):
    assert redacted(context.format(value)) == context.format(f"[{label} removed]")


@pytest.mark.parametrize(
    "text",
    [
        'password = request.form["password"]',
        "password = form.password1",
        "token = generate_token_v2(user)",
        'api_key = "YOUR_API_KEY_12345"',
        "postgres://user:${PASSWORD}@localhost/db",
        "The password is required, and the password is 12-character.",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "id 123e4567-e89b-12d3-a456-426614174000",
        "Order 4111 1111 1111 1112 shipped on 2026-03-14 at 10:30",
        "pi is 3.4111111111111111, and 100 200 3000 are round",
        "Listen on 127.0.0.1 or 192.168.1.10, version 1.2.3.4.5",
        "the task-management-system-for-2026-planning and sk-learn-style-estimators-are-fine",
        "npm install react@18.2.0",
        "a lone \ud800 surrogate, Größe, 日本語",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert redacted(text) == text


@pytest.mark.parametrize(
    "disguise",
    [
        "FALCON",
        "fаlсоn",
        "fal\u200bcon",
        "ｆａｌｃｏｎ",
        "𝐟𝐚𝐥𝐜𝐨𝐧",
        "fálçon",
        "fal\u00adcon",
        "ꜰᴀʟᴄᴏɴ",
    ],
)
def test_a_disguised_word_is_found_in_place(disguise):
    assert listed(f"é the {disguise}, é", ["falcon"]) == "é the #, é"


def test_words_match_whole_in_any_script():
    words = ["ass", "blue", "blue moon", "кот", "нет", "秘密", "c++", "Straße"]

    assert listed("class ass ass assess", words) == "class # # assess"
    assert listed("blue\n moon, blue moons", words) == "#, # moons"
    assert listed("Кот котлета НЕТ нет", words) == "# котлета # #"
    assert listed("这是秘密的blue色", words) == "这是#的#色"
    assert listed("c++ c STRASSE straße", words) == "# c # #"


def test_patterns_see_both_the_disguised_and_the_written_text():
    assert listed("РRJ-12 и дело-7", patterns=[r"PRJ-\d+", r"[а-я]+-\d"]) == "# и #"


def test_patterns_that_ruin_a_backtracking_engine_finish():
    text = "a" * 200_000 + "!"

    assert listed(text, patterns=["(a+)+$"]) == text
    assert listed(text, patterns=["a*b|a"]) == "#" * (MAX_MATCHES + 1)


@pytest.mark.parametrize("pattern", ["(", r"(a)\1", "(?=a)"])
def test_a_bad_pattern_is_refused_by_name(pattern):
    with pytest.raises(RulesError, match=r"“Codes”.*not valid RE2"):
        WordList("Codes", patterns=(pattern,))


def test_the_most_severe_finding_decides_and_the_reason_quotes_nothing():
    lists = (WordList("Watched", Action.FLAG, ("merger",)), WordList("Codes", words=("falcon",)))
    rules = Rules(PRESETS["strict"].categories, lists)

    verdict = Moderator(None).check_message("merger falcon a@b.org", rules)

    assert verdict.blocked
    assert verdict.actions == {Category.WORD_LIST: "block", Category.PERSONAL_DATA: "redact"}
    assert [span.label for span in verdict.spans] == ["Watched", "Codes", "email address"]
    assert verdict.reason == (
        "This message was blocked because it seems to contain a term that your organisation"
        " restricts."
    )
