from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from chatapp.backups.restoring import restore


class Command(BaseCommand):
    help = "Replace the whole installation with a backup. Stop Hearth first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path, help="made by `hearth backup`")

    def handle(self, *_: Any, file: Path, **options: Any) -> None:
        restored = restore(file)
        for name in restored.missing_uploads:
            self.stderr.write(f"The upload {name} is neither in the backup nor in the storage.")
        if restored.replaced:
            self.stdout.write(f"What was here before is kept in {restored.replaced}.")
        self.stdout.write(f"Restored the backup of {restored.manifest.made_at:%Y-%m-%d %H:%M} UTC.")
