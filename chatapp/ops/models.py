from typing import Self

from django.db import models


class Site(models.Model):
    """The installation's settings that can change without a restart. At most one row."""

    public_shares = models.BooleanField(default=False)
    origin = models.CharField(max_length=300, blank=True)  # where `hearth up` last listened
    swept_at = models.DateTimeField(null=True)  # see chatapp.deletion.orphans

    def __str__(self) -> str:
        return "site settings"

    @classmethod
    def current(cls) -> Self:
        return cls.objects.first() or cls(pk=1)

    @classmethod
    def change(cls, **values: object) -> None:
        cls.objects.update_or_create(pk=1, defaults=values)
