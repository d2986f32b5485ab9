"""Deleting files and knowledge bases, within a transaction. See `chatapp.deletion.hiding`."""

from collections.abc import Iterable
from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Field, Model, QuerySet
from django.db.models.deletion import Collector

from chatapp.accounts.placeholders import FEW_ROWS, exceeds, new_placeholder
from chatapp.knowledge.models import Entry, File, KnowledgeBase, Passage

FILES = 20


def delete_files(files: QuerySet[File], **cleared: Any) -> bool:
    """No knowledge base or chat of their owner's may hold them."""
    passages = Passage.objects.filter(file__in=files)
    if not exceeds(files, FILES) and not exceeds(passages, FEW_ROWS):
        files.delete()
        return True
    files.update(owner=new_placeholder(), status=File.Status.FAILED, kept_until=None, **cleared)
    return False


def delete_file(file: File) -> None:
    """It leaves whatever holds it. Only its passages may have to wait, under a nameless row."""
    if not exceeds(file.passages.all(), FEW_ROWS):
        file.delete()
        return
    remains = File(id=file.pk, owner=new_placeholder(), size=0, status=File.Status.FAILED)
    collector = _SparingPassages(DEFAULT_DB_ALIAS)
    collector.collect([file])
    collector.delete()
    remains.save(force_insert=True)  # foreign keys are checked at the commit


def delete_bases(bases: QuerySet[KnowledgeBase]) -> None:
    """Their files stay. The signal for each entry would take seconds, and a base has its own."""
    Entry.objects.filter(base__in=bases)._raw_delete(DEFAULT_DB_ALIAS)
    bases.delete()


class _SparingPassages(Collector):
    def related_objects(
        self, related_model: type[Model], related_fields: Iterable["Field[Any, Any]"], objs: Any
    ) -> QuerySet[Any]:
        found = super().related_objects(related_model, related_fields, objs)
        return found.none() if related_model is Passage else found
