from typing import Self

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from chatapp.base.config import MIN_CONTEXT
from chatapp.base.singleton import Singleton
from inference.client import READ_TIMEOUT_SECONDS
from inference.protocol import Traits

BUILT_IN = "default"
_CONTEXTS = [MinValueValidator(MIN_CONTEXT), MaxValueValidator(10_000_000)]


class Entry(models.Model):
    """A model that an admin added, or the one row that stands for the engine's own."""

    class Kind(models.TextChoices):
        BUILT_IN = "built-in", "Built in"
        HOSTED = "hosted", "On the engine"
        EXTERNAL = "foreign", "External provider"

    class Quantization(models.TextChoices):
        NONE = "none", "None"
        INT8 = "int8", "8 bits"
        INT4 = "int4", "4 bits"

    kind = models.CharField(max_length=10, choices=Kind)
    name = models.CharField(max_length=200, unique=True)  # for people, policies and /v1
    # A hub name or folder; what an external provider calls it; what the engine last called its own.
    source = models.CharField(max_length=500, blank=True)
    url = models.CharField("address", max_length=500, blank=True)
    sealed_secret = models.TextField(blank=True)  # the hub's token, or the provider's key
    quantization = models.CharField(max_length=8, choices=Quantization, blank=True)
    context_limit = models.PositiveIntegerField(
        "context length", null=True, blank=True, validators=_CONTEXTS
    )
    context_length = models.PositiveIntegerField(null=True)  # as served; null until it has loaded
    reads_images = models.BooleanField("reads images", default=False)
    stored_traits = models.JSONField(default=dict)  # a Traits, as the engine last gave it
    # On the engine's own row: the quick model that was added once, so that removing it lasts.
    quick_model = models.CharField(max_length=200, blank=True)

    is_offered = models.BooleanField("offered to people", default=True)
    is_default = models.BooleanField("the default model", default=False)
    is_watched = models.BooleanField("in the quality watch", default=True)
    fallback = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="+")
    patience = models.PositiveIntegerField(
        "seconds before the fallback",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(900)],
    )
    timeout = models.PositiveIntegerField(
        "seconds of silence before giving up",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(1500)],
    )
    easy = models.ForeignKey(
        "self",
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        verbose_name="model for easy turns",
    )

    class Meta:
        verbose_name = "model"

    def __str__(self) -> str:
        return (self.source or self.name) if self.kind == self.Kind.BUILT_IN else self.name

    @property
    def traits(self) -> Traits:
        return Traits.model_validate(self.stored_traits)

    @property
    def read_timeout(self) -> float | None:
        """None is the usual. A fallback that is told to wait longer than that is obeyed."""
        waits_longer = self.fallback_id and (self.patience or 0) > READ_TIMEOUT_SECONDS
        return self.timeout or (self.patience if waits_longer else None)

    @classmethod
    def built_in(cls) -> Self:
        return cls.objects.get_or_create(name=BUILT_IN, kind=cls.Kind.BUILT_IN)[0]


class MemoryBudget(Singleton):
    """What added models may take of the engine's machine."""

    memory_gb = models.FloatField(
        "memory, in GB",
        null=True,
        blank=True,
        validators=[MinValueValidator(0.1), MaxValueValidator(100_000)],
    )
    idle_minutes = models.PositiveIntegerField(
        "minutes before an idle model is unloaded", default=15, validators=[MinValueValidator(1)]
    )

    class Meta:
        db_table = "catalog_budget"

    def __str__(self) -> str:
        return "memory budget"
