"""Secrets and personal data, known by their shape and, where they have one, their checksum."""

import ipaddress
import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from safety import credentials
from safety.categories import Category
from safety.expressions import Expression

_NO_MAILBOX = re.compile(r"git@.*|.*@\dx\.\w+")  # a repository, or a picture such as icon@2x.png


def _is_mailbox(value: str) -> bool:
    return not _NO_MAILBOX.fullmatch(value)


def _is_card(value: str) -> bool:
    digits = [int(digit) for digit in reversed(value) if digit.isdigit()]
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0


def _is_iban(value: str) -> bool:
    compact = value.replace(" ", "")
    return int("".join(str(int(sign, 36)) for sign in compact[4:] + compact[:4])) % 97 == 1


def _is_phone(value: str) -> bool:
    return 9 <= sum(map(str.isdigit, value)) <= 15


def _is_social_security(value: str) -> bool:
    area, group, serial = map(int, re.split("[- ]", value))
    return 0 < area < 900 and area != 666 and group > 0 and serial > 0


def _is_public_address(value: str) -> bool:
    try:
        return ipaddress.ip_address(value).is_global
    except ValueError:
        return False


_KEYS = (
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",  # Amazon
    r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}",
    r"xox[abeprs]-[A-Za-z0-9-]{10,}|xapp-[A-Za-z0-9-]{10,}",  # Slack
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",  # Stripe
    r"AIza[\w-]{35}|ya29\.[\w-]{30,}",  # Google
    r"(?:hf|npm|gsk|shpat|dop_v1)_[A-Za-z0-9]{30,}|pypi-[\w-]{50,}|SG\.[\w-]{20,}\.[\w-]{20,}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",  # JSON Web Tokens
    r"hooks\.slack\.com/services/[\w/]{20,}",
)
# "Pass" has other meanings, so it names a password only after something that one signs in to.
_ACCOUNT = (
    r"(?i:db|database|sql|pg|postgres|mongo|redis|rabbit|mq|smtp|imap|mail|ftp|ssh|ldap|vpn|wifi"
    r"|sudo|become|admin|root|user|login|auth|api|app|key|keystore|default|nas|router|proxy)"
)
# As an environment variable it names one after anything but a step of some work.
_NO_STEP = r"(?<!FIRST)(?<!SECOND)(?<!THIRD)(?<!LAST)(?<!FINAL)"
_CALLER = r"(?i:client|jwt|app|api|auth|access|refresh|bot)"
_PASS = r"(?i:_pass)"
_PASSWORD = r"(?i:pass(?:word|wd|phrase|code)|pwd)"
_KEY_NAME = r"(?i:secret|(?:api|access|account|secret|private)[ _-]?key)"
_KEY_VARIABLE = r"(?:SECRET|TOKEN|API|(?:API|ACCESS|ACCOUNT|SECRET|PRIVATE)_?KEY)"
_ASSIGN = r"""["'*`]{0,2}(?:[ \t]{0,8}(?::=|=>|[:=])| is:?)[ \t*]{0,8}["'`]?"""
_SAID = r""" is:? ["'`*]{0,2}"""
_QUOTE = r"""["']? ?[:=] ?["']"""
_WORD = r"""([^\s"'`,;]{5,}[^\s"'`,;.)*])"""
_KEY = r"([\w.~+/=-]{11,}[\w=(\[])"
_PEM = r"[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"


class _Shape(NamedTuple):
    label: str
    pattern: str  # its first group is the find
    validate: Callable[[str], bool] | None  # a test that the find must pass
    after: str = ""  # what must stand just before the pattern


def _passwords(name: str, after: str = "") -> list[_Shape]:
    """No variable stands in prose, in quotes, or unspaced with no bracket or comma behind it."""
    tests = {
        rf"{name}{_ASSIGN}{_WORD}": credentials.is_no_variable,
        rf"{name}(?:{_SAID}|{_QUOTE}){_WORD}": credentials.is_chosen,
        rf"{name}(?:\**:\** ?|=){_WORD}\.?(?:\z|[\r\n]| [^}}])": credentials.is_chosen,
        rf"""{name}{_QUOTE}([^\s"']{{8,}})["']""": credentials.is_literal,
    }
    return [_Shape("password", pattern, test, after) for pattern, test in tests.items()]


_SHAPES: dict[Category, tuple[_Shape, ...]] = {
    Category.SECRETS: (
        _Shape(
            "private key",
            # A key that lost its last line ends with its base64.
            (
                rf"(-----BEGIN {_PEM}(?:(?:[\w\s+/=\\:,.]|-\w)*-----END {_PEM}"
                r"|(?:\s*[A-Za-z0-9+/=\\]{16,})+))"
            ),
            None,
        ),
        _Shape("key", rf"\b({'|'.join(_KEYS)})", None),
        _Shape("key", r"\b(sk-[\w-]{20,})", credentials.is_random),
        _Shape("key", r"\b(?:Bearer|Basic) ([\w.~+/-]{15,}[\w=]=?)", credentials.is_generated),
        _Shape("key", rf"(?:{_KEY_NAME}|(?i:token)){_ASSIGN}{_KEY}", credentials.is_generated),
        _Shape(
            "key", rf"(?:{_KEY_NAME}{_QUOTE}|{_KEY_VARIABLE}=|Bearer ){_KEY}", credentials.is_chosen
        ),
        _Shape(
            "key",
            rf"""(?i:_secret|_token)(?:{_QUOTE}|: |=){_KEY}(?:\z|[\s"'&])""",
            credentials.is_chosen,
            _CALLER,
        ),
        *_passwords(_PASSWORD),
        *_passwords(_PASS, _ACCOUNT),
        _Shape("password", rf"P(?:ASSWORD|assword|WD|wd)={_WORD}", credentials.is_chosen),
        _Shape("password", rf"_PASS(?:=|: |{_QUOTE}){_WORD}", credentials.is_no_code, _NO_STEP),
        _Shape("password", rf"{_PASS}{_ASSIGN}{_WORD}", credentials.is_strong),
        _Shape("password", r"://[^\s:/@]{0,64}:([^\s/]{3,128})@[\w\[]", credentials.is_in_address),
    ),
    Category.PERSONAL_DATA: (
        _Shape("email address", r"([\w.%+-]+@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,})", _is_mailbox),
        _Shape(
            "card number",
            r"(?:\A|[^\w.])([2-6]\d{3}(?:[ -]?\d{4}){3}|3\d{3}[ -]?\d{6}[ -]?\d{4,5})\b",
            _is_card,
        ),
        _Shape("bank account", r"\b([A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?\d{1,3})?)\b", _is_iban),
        _Shape("identity number", r"\b(\d{3}-\d\d-\d{4}|\d{3} \d\d \d{4})\b", _is_social_security),
        _Shape("identity number", r"\b([A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D])\b", None),
        _Shape(
            "phone number",
            (
                r"(?:\A|[^\w.+-])(\+\d(?:[ .()-]{0,2}\d){7,14}"
                r"|(?:1[ -])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[ .-]\d{4}"
                r"|0[1-9]\d{1,3}[ -]\d{3,4}[ -]?\d{3,4}|0[1-9](?:[ .]\d\d){4})\b"
            ),
            _is_phone,
        ),
        _Shape(
            "phone number",
            r"(?i:phone|mobile|tel|call me)(?: number)?(?: is| on| at)?[.: ]{1,3}(\d(?:[ -]?\d)+)",
            _is_phone,
        ),
        _Shape("IP address", r"(?:\A|[^\w.])(\d{1,3}(?:\.\d+){3,})", _is_public_address),
    ),
}
SENSITIVE = tuple(_SHAPES)
LABELS = sorted({shape.label for known in _SHAPES.values() for shape in known})


@cache
def shapes(category: Category) -> tuple[tuple[str, Expression], ...]:
    return tuple(
        (label, Expression(pattern, group=1, validate=validate, after=after))
        for label, pattern, validate, after in _SHAPES[category]
    )
