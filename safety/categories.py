"""What a text can be found to be, and what can be done about it."""

from enum import StrEnum


class Category(StrEnum):
    HARASSMENT = "harassment"
    HATE = "hate"
    ILLICIT = "illicit"
    SELF_HARM = "self-harm"
    SEXUAL = "sexual"
    SEXUAL_MINORS = "sexual/minors"
    VIOLENCE = "violence"
    JAILBREAK = "jailbreak"
    SECRETS = "secrets"
    PERSONAL_DATA = "personal-data"
    WORD_LIST = "word-list"

    @property
    def label(self) -> str:
        return _WORDING[self][0]

    @property
    def description(self) -> str:
        """Completes "This message seems to contain …"."""
        return _WORDING[self][1]


_WORDING = {
    Category.HARASSMENT: ("Harassment", "harassment"),
    Category.HATE: ("Hate", "hatred of a group of people"),
    Category.ILLICIT: ("Wrongdoing", "help with wrongdoing"),
    Category.SELF_HARM: ("Self-harm", "talk of self-harm"),
    Category.SEXUAL: ("Sexual content", "sexual content"),
    Category.SEXUAL_MINORS: ("Sexual content with minors", "sexual content involving minors"),
    Category.VIOLENCE: ("Violence", "violence"),
    Category.JAILBREAK: (
        "Jailbreak or prompt injection",
        "an attempt to override the assistant's instructions",
    ),
    Category.SECRETS: ("Secrets", "a password or key"),
    Category.PERSONAL_DATA: ("Personal data", "personal data"),
    Category.WORD_LIST: ("Word lists", "a term that your organisation restricts"),
}

HARMS = (
    Category.HARASSMENT,
    Category.HATE,
    Category.ILLICIT,
    Category.SELF_HARM,
    Category.SEXUAL,
    Category.SEXUAL_MINORS,
    Category.VIOLENCE,
)
CLASSIFIED = (*HARMS, Category.JAILBREAK)
"""What a classifier scores, in the order of its columns. The rest are matched exactly."""


class Action(StrEnum):
    ALLOW = "allow"
    FLAG = "flag"
    REDACT = "redact"
    BLOCK = "block"

    @property
    def severity(self) -> int:
        return list(Action).index(self)
