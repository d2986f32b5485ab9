import shlex
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from chatapp.accounts import people
from chatapp.accounts.models import User
from chatapp.base.text import storable
from chatapp.conversations.models import TITLE_LENGTH
from chatapp.knowledge import access, bases, embedding, finishing, folders
from chatapp.knowledge.models import IndexState, KnowledgeBase
from retrieval.embedder import ENGLISH_MODEL


class Command(BaseCommand):
    help = "Make a knowledge base hold what a folder holds. Run it again after each change."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the user who owns the knowledge base")
        parser.add_argument(
            "base", metavar="BASE", type=storable, help="its name or id; a new name makes one"
        )
        parser.add_argument("folder", metavar="FOLDER", type=Path)
        parser.add_argument(
            "--moved-from",
            metavar="OLD",
            type=Path,
            help="where this folder was at its last sync, so that its files are known again",
        )

    def handle(
        self, *_: Any, name: str, base: str, folder: Path, moved_from: Path | None, **options: Any
    ) -> None:
        if (user := people.find(name)) is None:
            raise CommandError(f"There is no user {name!r}.")
        if not folder.is_dir():
            raise CommandError(f"{folder} is not a folder.")
        # An index of the former default is being renewed, which is no sign of a wrong setting.
        expected = [
            embedding.embedder.model_name,
            *([] if settings.CONFIG.embedder else [ENGLISH_MODEL]),
        ]
        if index := IndexState.objects.exclude(embedder__in=expected).first():
            raise CommandError(
                f"The index was made with {index.embedder}. Set HEARTH_EMBEDDER to that, or run "
                "`hearth reindex` to change it."
            )
        chosen = _named(user, base)
        changes = list(folders.sync(chosen, folder, moved_from))
        finishing.read_and_index([change.file.pk for change in changes if change.file])

        failed = chosen.entries.exclude(file__error="")
        errors = dict(failed.values_list("file", "file__error"))
        counts: Counter[str] = Counter()
        for change in changes:
            cause = change.cause or (change.file and errors.get(change.file.pk))
            counts["unreadable" if cause else change.outcome] += 1
            if cause:
                self.stderr.write(f"{change.name}: {cause}")
        outcomes = ("added", "updated", "unchanged", "removed", "unreadable")
        summary = ", ".join(f"{counts[outcome]} {outcome}" for outcome in outcomes)
        self.stdout.write(f"{chosen.name} ({chosen.pk}): {summary}.")
        for other, count in folders.others(chosen, folder).items():
            origin = other or "a folder that Hearth 0.1.0 did not record"
            self.stdout.write(
                f"Left alone: {count} synced from {origin}. If that is this folder, run again "
                f"with --moved-from {shlex.quote(other or str(folder))}"
            )


def _named(user: User, name: str) -> KnowledgeBase:
    own = access.bases(user).filter(owner=user)
    found = list(own.filter(pk=name)) or list(own.filter(name=name))
    if len(found) > 1:
        ids = ", ".join(base.pk for base in found)
        raise CommandError(f"Several knowledge bases are called {name!r}. Give one of {ids}.")
    if not found and not 0 < len(name.strip()) <= TITLE_LENGTH:
        raise CommandError(f"A knowledge base's name has 1 to {TITLE_LENGTH} characters.")
    return found[0] if found else bases.create(user, name)
