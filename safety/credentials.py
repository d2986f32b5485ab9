"""Tells a password or key from the code, paths and prose that can stand in its place."""

import re

_PLACEHOLDER = re.compile(
    r"example|your|changeme|redacted|x{4}|\*{3}|\.{3}|^[$%<=]|[{(\[]|^(pass|pwd)$", re.IGNORECASE
)
_NAMES_ITSELF = re.compile(r"passw|secret|token", re.IGNORECASE)
_DECORATED = re.compile(r"\d[!@#&]|[!@#&]\d")
_NOTATIONS = re.compile(
    r"""[a-z_]\w*(\.[a-z_]\w*)+  # an attribute, a host or a file
    | [a-z]*-?\d+-[a-z]+  # a measure
    | (sha|aes|rsa|base|argon|utf|oauth|pbkdf|md)-?\d+[a-z]{0,8}(-\w+)?  # a term
    | [a-z][a-z+]*://.* | [\w.+-]+@([a-z-]+\.)+[a-z]{2,}  # an address
    | \d{4}-\d\d-\d\d([t_][\d:.+-]+z?)? | v?\d+(\.\d+){2,}(-\w+)?  # a date or a version
    | [a-z]+(\|[a-z_]+(:\w+)?)+  # a form's rules""",
    re.IGNORECASE | re.VERBOSE,
)
# Base64 can begin with a slash too, so the first folder must have a name.
_PATH = re.compile(r"(~|\.\.?|[A-Za-z]:|\\)[/\\].*|/+([A-Z][a-z]+|[a-z._-]*\d{0,4}[a-z._-]*)(/.*)?")
_FILE = re.compile(r"[\w.-]+([/\\][\w.-]+)*\.[a-z]{2,4}")
_PORT_OR_TAG = re.compile(r"\d+[?#\"',)].*|v?\d+(\.\d+)+(-\w+)?")
_IDENTIFIER = re.compile(r"_?[a-z][a-z\d]*[_A-Z]\w*|[A-Z][A-Z\d]*_[A-Z\d_]+")
_MEASURE = re.compile(r"\d+[A-Za-z]{1,3}")
_STAND_IN = re.compile(r"[a-z][\d@](?=[a-z])")  # as in tr0ub4dor
_PARTS = re.compile(r"[_./~+-]+")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NUMBERS = re.compile(r"\d+")


def is_literal(value: str) -> bool:
    """Whether a value is the secret itself, rather than code or prose that speaks of one."""
    if _NAMES_ITSELF.search(value) and not _DECORATED.search(value):
        return False
    return not (_PLACEHOLDER.search(value) or _NOTATIONS.fullmatch(value) or _is_path(value))


def is_in_address(value: str) -> bool:
    """What stands between a URL's colon and an @ may also be a port, or an image's tag."""
    return is_literal(value) and not _PORT_OR_TAG.fullmatch(value)


def is_chosen(value: str) -> bool:
    """Whether a person could have chosen it as a password."""
    return is_literal(value) and _is_mixed(value)


def is_no_variable(value: str) -> bool:
    """For where code would name a variable."""
    return is_chosen(value) and not (_IDENTIFIER.fullmatch(value) and _is_worded(value))


def is_generated(value: str) -> bool:
    """Whether a machine could have made it as a key."""
    return is_chosen(value) and is_random(value)


def is_strong(value: str) -> bool:
    """For where the name does not settle that it is a password."""
    cases = any(map(str.islower, value)) and any(map(str.isupper, value))
    is_scrambled = len(_STAND_IN.findall(value)) > 1 and "_" not in value
    return (cases or is_scrambled) and is_chosen(value) and not _is_worded(value)


def is_no_code(value: str) -> bool:
    """For where a ticket's number or a filter's frequency could stand."""
    return is_chosen(value) and not (value.isupper() or _MEASURE.fullmatch(value))


def is_random(value: str) -> bool:
    is_phrase = len(_WORDS.findall(value)) > 1 and _is_worded(value)
    return _is_mixed(value) and not is_phrase


def _is_mixed(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value)) and len(set(value)) > 4


def _is_path(value: str) -> bool:
    return bool(_PATH.fullmatch(value) or (_FILE.fullmatch(value) and _is_worded(value)))


def _is_worded(value: str) -> bool:
    """Made of words and short numbers, as `shadowMap2` and `tls-cert-2024` are."""
    return all(map(_is_name, _PARTS.split(value)))


def _is_name(part: str) -> bool:
    words, numbers = _WORDS.findall(part), _NUMBERS.findall(part)
    if part and not part.isalnum():
        return False
    if len(part) <= 3 or (part.isdigit() and len(part) <= 8):
        return True
    odd = sum(len(word) < 3 or word.isupper() for word in words)
    are_words = len(words) == 1 or (odd <= 1 and sum(map(len, words)) >= 3.5 * len(words))
    is_short = all(len(word) <= 16 for word in words) and all(len(each) <= 5 for each in numbers)
    return are_words and is_short and len(numbers) <= 1
