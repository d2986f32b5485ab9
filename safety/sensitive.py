"""Secrets and personal data, known by their shape and, where they have one, their checksum."""

import ipaddress
import re
from collections.abc import Callable
from functools import cache

from safety.categories import Category
from safety.expressions import Expression

_PLACEHOLDER = re.compile(
    r"passw|secret|token|example|your|changeme|redacted|x{4}|\*{3}|\.{3}|^[$%<]|[{(\[]",
    re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+")
_TERM = re.compile(
    r"[A-Za-z]*-?\d+-[a-z]+|(sha|aes|rsa|base|argon|utf|oauth)-?\d+\w*", re.IGNORECASE
)


def _is_literal(value: str) -> bool:
    """Whether a value is the secret itself, rather than code or prose that speaks of one."""
    return not (_PLACEHOLDER.search(value) or _ATTRIBUTE.fullmatch(value) or _TERM.fullmatch(value))


def _is_random(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value)) and len(set(value)) > 4


def _is_credential(value: str) -> bool:
    return _is_literal(value) and _is_random(value)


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
_PASSWORD = r"(?i:pass(?:word|wd|phrase|code)|pwd|_pass)"
_KEY_NAME = r"(?i:secret|token|(?:api|access|account|secret|private)[ _-]?key)"
_ASSIGN = r"""["'*`]{0,2}(?:[ \t]{0,8}(?::=|=>|[:=])| is:?)[ \t*]{0,8}["'`]?"""
_PEM = r"[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"

# Label, pattern whose first group is the find, and a test that the find must pass.
_Shape = tuple[str, str, Callable[[str], bool] | None]
_SHAPES: dict[Category, tuple[_Shape, ...]] = {
    Category.SECRETS: (
        (
            "private key",
            # A key that lost its last line ends with its base64.
            (
                rf"(-----BEGIN {_PEM}(?:(?:[\w\s+/=\\:,.]|-\w)*-----END {_PEM}"
                r"|(?:\s*[A-Za-z0-9+/=\\]{16,})+))"
            ),
            None,
        ),
        ("key", rf"\b({'|'.join(_KEYS)})", None),
        ("key", r"\b(sk-[\w-]{20,})", _is_random),
        ("key", r"\b(?:Bearer|Basic) ([\w.~+/-]{15,}[\w=]=?)", _is_credential),
        ("key", rf"{_KEY_NAME}{_ASSIGN}([\w.~+/=-]{{11,}}[\w=(\[])", _is_credential),
        ("password", rf"""{_PASSWORD}{_ASSIGN}([^\s"'`,;]{{5,}}[^\s"'`,;.)*])""", _is_credential),
        ("password", rf"""{_PASSWORD}["']? ?[:=] ?["']([^\s"']{{8,}})["']""", _is_literal),
        ("password", r"://[^\s:/@]{0,64}:([^\s/]{3,128})@[\w\[]", _is_literal),
    ),
    Category.PERSONAL_DATA: (
        ("email address", r"([\w.%+-]+@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,})", None),
        (
            "card number",
            r"(?:\A|[^\w.])([2-6]\d{3}(?:[ -]?\d{4}){3}|3\d{3}[ -]?\d{6}[ -]?\d{4,5})\b",
            _is_card,
        ),
        ("bank account", r"\b([A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?\d{1,3})?)\b", _is_iban),
        ("identity number", r"\b(\d{3}-\d\d-\d{4}|\d{3} \d\d \d{4})\b", _is_social_security),
        ("identity number", r"\b([A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D])\b", None),
        (
            "phone number",
            (
                r"(?:\A|[^\w.+-])(\+\d(?:[ .()-]{0,2}\d){7,14}"
                r"|(?:1[ -])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[ .-]\d{4}"
                r"|0[1-9]\d{1,3}[ -]\d{3,4}[ -]?\d{3,4}|0[1-9](?:[ .]\d\d){4})\b"
            ),
            _is_phone,
        ),
        (
            "phone number",
            r"(?i:phone|mobile|tel|call me)(?: number)?(?: is| on| at)?[.: ]{1,3}(\d(?:[ -]?\d)+)",
            _is_phone,
        ),
        ("IP address", r"(?:\A|[^\w.])(\d{1,3}(?:\.\d+){3,})", _is_public_address),
    ),
}
SENSITIVE = tuple(_SHAPES)
LABELS = sorted({label for known in _SHAPES.values() for label, _, _ in known})


@cache
def shapes(category: Category) -> tuple[tuple[str, Expression], ...]:
    return tuple(
        (label, Expression(pattern, group=1, validate=validate))
        for label, pattern, validate in _SHAPES[category]
    )
