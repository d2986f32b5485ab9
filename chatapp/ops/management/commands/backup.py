from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from chatapp.backups import tables
from chatapp.backups.archive import BackupError
from chatapp.backups.writing import back_up


class Command(BaseCommand):
    help = "Write the whole installation to one file. People can go on chatting."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path, help="where to write it")

    def handle(self, *_: Any, file: Path, **options: Any) -> None:
        if not tables.has_people():  # as when cron or sudo lacks the settings
            doubt = (
                f"The installation in {settings.CONFIG.data} has no people. "
                "Check HEARTH_DATA and HEARTH_DATABASE_URL."
            )
            if file.is_file() and file.stat().st_size:
                raise BackupError(f"{file} was not replaced. {doubt}")
            self.stderr.write(doubt)
        manifest = back_up(file)
        for name in manifest.lost_uploads:
            self.stderr.write(f"The upload {name} is missing from the storage, and is left out.")
        self.stdout.write(
            f"Backed up to {file} ({file.stat().st_size / 1e6:,.1f} MB). It holds everyone's "
            "chats and the secret key, so keep it private."
        )
