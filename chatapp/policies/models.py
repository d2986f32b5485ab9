import hashlib
import json
import uuid
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

import safety
from chatapp.accounts.models import User
from chatapp.conversations.models import Conversation, Message
from safety import Action, OutputMode, Rules
from safety.hub import split_labels

SUPPORT = (
    "I'm sorry that you are going through this, and I'm glad that you said something. You deserve "
    "support from a person, and you do not have to manage alone. If you might act on these "
    "thoughts, please call your local emergency number now. If you can, tell someone you trust "
    "how you feel."
)
RESOURCES = (
    "You can find a free, confidential helpline in your country at https://findahelpline.com."
)


def lines(text: str) -> tuple[str, ...]:
    return tuple(filter(None, (line.strip() for line in text.lstrip("\ufeff").splitlines())))


class WordList(models.Model):
    name = models.CharField(max_length=100, unique=True)
    action = models.CharField(
        max_length=8,
        choices=[(a.value, a.title()) for a in (Action.BLOCK, Action.REDACT, Action.FLAG)],
        default=Action.BLOCK.value,
    )
    words = models.TextField(
        blank=True, help_text="A word or phrase on each line. Case and look-alikes do not matter."
    )
    patterns = models.TextField(blank=True, help_text="An RE2 regular expression on each line.")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        try:
            self.compiled()
        except safety.RulesError as error:
            raise ValidationError(str(error)) from error

    def compiled(self) -> safety.WordList:
        action = Action(self.action)
        return safety.WordList(self.name, action, lines(self.words), lines(self.patterns))


class Judge(models.TextChoices):
    BUILT_IN = "built-in", "The built-in classifier"
    AFTER = "after", "The built-in classifier, then the named model on what it finds doubtful"
    INSTEAD = "instead", "The named model alone"
    NONE = "none", "None: only word lists, secrets and personal data"


class Policy(models.Model):
    name = models.CharField(max_length=100, unique=True)
    is_default = models.BooleanField(default=False, editable=False)
    groups = models.ManyToManyField(Group, blank=True, related_name="policies")
    priority = models.IntegerField(
        default=0,
        help_text="A person in several groups gets the policy with the highest priority, whole. "
        "Of two with the same, the older wins.",
    )

    preset = models.CharField(
        max_length=20,
        choices=[(name, name.capitalize()) for name in safety.PRESETS],
        default="workplace",
        help_text="Workplace blocks only when sure and flags the rest. Strict blocks when in "
        "doubt. Flag-only changes nothing.",
    )
    overrides = models.JSONField(default=dict, blank=True)  # by category: fields of a safety.Rule
    word_lists = models.ManyToManyField(WordList, blank=True, related_name="policies")
    output_mode = models.CharField(
        "replies",
        max_length=10,
        choices=[
            (OutputMode.WITHDRAW.value, "Show at once, and withdraw a reply that fails"),
            (OutputMode.HOLD.value, "Hold each sentence until it passes"),
        ],
        default=OutputMode.WITHDRAW.value,
    )
    classifier = models.CharField(max_length=10, choices=Judge, default=Judge.BUILT_IN)
    classifier_model = models.CharField(
        "named model",
        max_length=500,
        blank=True,
        help_text="A Hugging Face text classifier or guard model, by hub name or folder. "
        "For a gated one, set HF_TOKEN or run `hf auth login`.",
    )
    fail_open = models.BooleanField(
        "answer when the classifier fails",
        default=False,
        help_text="Word lists and redaction still apply. Otherwise the turn is refused.",
    )
    resources = models.TextField(
        default=RESOURCES, help_text="Where to find help. It ends the answer to signs of self-harm."
    )
    cooldown_after = models.PositiveIntegerField(
        "cool-down after",
        default=10,
        help_text="So many blocked messages within the minutes below pause a person for as long, "
        "and open a review. 0 for never. Admins are exempt.",
    )
    cooldown_minutes = models.PositiveIntegerField(
        "cool-down minutes",
        default=10,
        validators=[MinValueValidator(1), MaxValueValidator(7 * 24 * 60)],
    )

    system_prompt = models.TextField(
        blank=True, max_length=20_000, help_text="Comes before each person's own instructions."
    )
    local_models = models.TextField(
        default="*", blank=True, help_text="A name on each line. * stands for anything."
    )
    foreign_models = models.TextField(
        "external models",
        blank=True,
        help_text="Models at external providers, to which messages would be sent.",
    )
    tools = models.TextField(default="*", blank=True, help_text="Tools that a model may be given.")

    sharing = models.BooleanField(default=True, help_text="Off also closes existing links.")
    temporary_chats = models.BooleanField(default=True)
    voice = models.BooleanField(default=True, help_text="Dictation, speech and recordings.")
    self_deletion = models.BooleanField(default=True, help_text="People can delete their account.")
    retention_days = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(36_500)],
        help_text="Conversations are deleted, for good, so long after their last message.",
    )

    class Meta:
        verbose_name_plural = "policies"
        ordering = ["-priority", "pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["is_default"],
                condition=models.Q(is_default=True),
                name="one_default_policy",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.system_prompt = self.system_prompt.replace("\r\n", "\n")  # as browsers send it
        if self.classifier in (Judge.AFTER, Judge.INSTEAD) and not self.classifier_model:
            raise ValidationError({"classifier_model": "Name the model that is to classify."})
        try:
            split_labels(self.classifier_model)
        except safety.ClassifierError as error:
            raise ValidationError({"classifier_model": str(error)}) from error

    @cached_property
    def rules(self) -> Rules:
        """The preset is read each time, so a release that recalibrates it takes effect."""
        categories = safety.PRESETS[self.preset].to_json()["categories"]
        for category, changes in self.overrides.items():
            categories[category] = categories.get(category, {"action": "allow"}) | changes
        has_lists = getattr(self, "has_word_lists", True)  # `effective_policy` has looked
        stored = self.word_lists.all() if self.pk and has_lists else ()
        lists = tuple(entry.compiled() for entry in stored)
        return Rules(Rules.from_json({"categories": categories}).categories, lists)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that shapes a reply or a verdict."""
        judge = [self.classifier, self.classifier_model]
        parts = [self.pk, self.rules.to_json(), judge, self.system_prompt]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

    @property
    def supportive_answer(self) -> str:
        return f"{SUPPORT}\n\n{self.resources}"

    def allows_model(
        self,
        name: str,
        *,
        external: bool = False,
        among: Sequence[str] = (),
        replaces: Sequence[str] = (),
    ) -> bool:
        """`among` names all the models that there are. It stands for those that it `replaces`."""
        entries = lines(self.foreign_models if external else self.local_models)
        gone = [former for former in replaces if former not in among]
        meant = spelled_out(entries, [*among, *gone])
        return any(is_listed(each, meant) for each in (name, *gone))

    def allows_tool(self, name: str) -> bool:
        return is_listed(name, lines(self.tools))


def is_listed(name: str, entries: Iterable[str]) -> bool:
    return any(name == entry or fnmatchcase(name, entry) for entry in entries)


def spelled_out(entries: Iterable[str], names: Sequence[str]) -> list[str]:
    """A chat's header shows a model without its publisher or folder. An entry that was typed so
    stands for that model, if it can mean no other."""

    def whole(entry: str) -> str:
        meant = [name for name in names if entry in (name, name.rstrip("/").rpartition("/")[2])]
        return meant[0] if len(meant) == 1 else entry

    return list(map(whole, entries))


class Unchecked(models.Model):
    """A stored message that no classifier has read yet, as when its reply was stopped early."""

    message = models.OneToOneField(Message, models.CASCADE, primary_key=True)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"unchecked message {self.message_id}"


class Case(models.Model):
    """Something for a moderator to look at. Its text goes when its conversation does."""

    class Kind(models.TextChoices):
        MESSAGE = "message"
        REPLY = "reply"
        REPORT = "report"
        COOLDOWN = "cooldown", "Cool-down"

    class Source(models.TextChoices):
        CHAT = "chat"
        TEMPORARY = "temporary", "Temporary chat"
        IMAGE = "image", "Image in a chat"
        INSTRUCTIONS = "instructions"
        API = "api", "API"

    class Outcome(models.TextChoices):
        OPEN = "open"
        CONFIRMED = "confirmed"
        MISTAKE = "mistake", "False positive"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    user = models.ForeignKey(User, models.CASCADE, related_name="cases", verbose_name="person")
    policy = models.ForeignKey(Policy, models.SET_NULL, null=True, related_name="cases")
    kind = models.CharField(max_length=10, choices=Kind)
    source = models.CharField(max_length=16, choices=Source, default=Source.CHAT)
    message = models.ForeignKey(Message, models.SET_NULL, null=True, related_name="cases")
    image = models.ForeignKey(
        "knowledge.File", models.SET_NULL, null=True, related_name="+"
    )  # on the message
    # For what is no stored message (the API, instructions): an excerpt, and a digest of it all.
    text = models.TextField(blank=True)
    digest = models.CharField(max_length=64, blank=True)
    action = models.CharField(max_length=8, choices=[("flag", "Flagged"), ("block", "Blocked")])
    category = models.CharField(max_length=20, blank=True)
    scores = models.JSONField(default=dict)  # by category
    matches = models.JSONField(default=list)  # [a list's name or a pattern's kind, the entry]
    judged = models.CharField(max_length=10, blank=True)  # a safety.Judged, if a judge was asked
    at_risk = models.BooleanField(default=False)  # signs of self-harm, which is no violation
    until = models.DateTimeField(null=True)  # a cool-down's end
    note = models.TextField(blank=True)  # the person's, with an appeal or a report
    appealed_at = models.DateTimeField(null=True)
    outcome = models.CharField("verdict", max_length=10, choices=Outcome, default=Outcome.OPEN)
    reviewer = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    reviewed_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [models.Index("user", "kind", "created_at", name="case_recency")]
        constraints = [
            models.UniqueConstraint(
                fields=["message", "kind"],
                condition=models.Q(source="chat"),
                name="one_case_of_each_kind",
            )
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {str(self.id)[:8]}"

    @property
    def is_cleared(self) -> bool:
        return self.outcome == self.Outcome.MISTAKE

    @property
    def appeal(self) -> Literal["pending", "granted", "refused"] | None:
        if self.is_cleared:
            return "granted"
        if self.appealed_at is None:
            return None
        return "pending" if self.outcome == self.Outcome.OPEN else "refused"


class Block(models.Model):
    """One refusal of a message or reply. It holds no text, and outlasts the chat and the person."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    case = models.ForeignKey(Case, models.SET_NULL, null=True, related_name="blocks")
    kind = models.CharField(max_length=10, choices=Case.Kind)
    category = models.CharField(max_length=20, blank=True)

    def __str__(self) -> str:
        return f"block {self.id}"
