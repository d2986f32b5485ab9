"""Settings that the database keeps in at most one row."""

from typing import Self

from django.db import models


class Singleton(models.Model):
    class Meta:
        abstract = True

    @classmethod
    def current(cls) -> Self:
        return cls._default_manager.first() or cls(pk=1)

    @classmethod
    def change(cls, **values: object) -> None:
        cls._default_manager.update_or_create(pk=1, defaults=values)
