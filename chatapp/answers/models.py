from datetime import timedelta

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base.singleton import Singleton
from chatapp.conversations.models import Message
from chatapp.knowledge.models import KnowledgeBase
from retrieval.matching import MAX_LENGTH

FEWEST_ASKERS = 3


class CacheSettings(Singleton):
    lifetime_hours = models.PositiveIntegerField(
        "lifetime in hours",
        default=24,
        validators=[MaxValueValidator(24 * 365)],
        help_text="How long an answer is given again. 0 switches the cache off.",
    )
    suggest_from = models.PositiveIntegerField(
        "suggest a question once asked by",
        default=5,
        null=True,
        blank=True,
        validators=[MinValueValidator(FEWEST_ASKERS)],
        help_text="So many different people, in the same words. Empty for no suggestions.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "cache settings"

    def __str__(self) -> str:
        return "Answer cache"

    @property
    def lifetime(self) -> timedelta:
        return timedelta(hours=self.lifetime_hours)


class Candidate(models.Model):
    """A reply that may be given again. It holds no text, so deleting the reply is enough."""

    reply = models.OneToOneField(Message, models.CASCADE, primary_key=True, related_name="+")
    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    scope = models.CharField(max_length=64)
    day = models.CharField(max_length=160, blank=True)  # with its time zone, as the model was told
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index("owner", "scope", "created_at", name="candidate_scope")]

    def __str__(self) -> str:
        return f"candidate {self.reply_id}"


class PublishedQuestion(models.Model):
    question = models.CharField(max_length=MAX_LENGTH)
    source = models.TextField(
        blank=True,
        max_length=20_000,
        help_text="Facts for the model to answer from. Anyone may be told them. "
        "A change withdraws the answers and has them written again.",
    )
    # It goes with its knowledge base. Without that, it would be answered for everyone, by guess.
    base = models.ForeignKey(
        KnowledgeBase,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        verbose_name="knowledge base",
        help_text="The answer is written from its files and cites them. Only people who may read "
        "it get the answer.",
    )

    class Meta:
        ordering = ["question"]

    def __str__(self) -> str:
        return self.question


class PublishedAnswer(models.Model):
    """For everyone whose turn has this scope."""

    question = models.ForeignKey(PublishedQuestion, models.CASCADE, related_name="answers")
    scope = models.CharField(max_length=64, db_index=True)
    knowledge = models.CharField(max_length=64)  # the version of what it was written from
    written_for = models.CharField(max_length=700)  # the policy and the model, for the admin
    text = models.TextField(blank=True)
    passages = models.JSONField(default=list)  # of the knowledge base, as the model read them
    is_fleeting = models.BooleanField(
        "written afresh for each person, as it depends on the day or on chance", default=False
    )
    problem = models.TextField(blank=True)  # why there is no text
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["question", "scope"], name="one_answer_a_scope")
        ]

    def __str__(self) -> str:
        return self.written_for


class Suggestion(models.Model):
    """A question that many people asked. It goes with the message that it quotes."""

    example = models.OneToOneField(Message, models.CASCADE, related_name="+")
    people = models.PositiveIntegerField()

    class Meta:
        ordering = ["-people", "pk"]

    def __str__(self) -> str:
        return f"suggestion {self.pk}"


class Dismissal(models.Model):
    """A question that is not to be suggested again."""

    digest = models.CharField(primary_key=True, max_length=64)

    def __str__(self) -> str:
        return f"dismissal {self.digest[:8]}"
