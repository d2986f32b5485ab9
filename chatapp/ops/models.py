from typing import Self

from django.db import models


class Site(models.Model):
    """What an admin can change without a restart. There is at most one row."""

    public_shares = models.BooleanField(default=False)

    def __str__(self) -> str:
        return "site settings"

    @classmethod
    def current(cls) -> Self:
        return cls.objects.first() or cls(pk=1)
