import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chatapp.accounts import people
from chatapp.transfer.exporting import Embedded, Named, export_account


class Command(BaseCommand):
    help = "Write all of a person's data to standard output, as JSON that imports back whole."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the user whose data it is")
        parser.add_argument(
            "--no-files", action="store_true", help="name the files, and leave out their content"
        )

    def handle(self, *_: Any, name: str, no_files: bool, **options: Any) -> None:
        user = people.find(name)
        if user is None:
            raise CommandError(f"There is no user {name!r}.")
        carrier = Named() if no_files else Embedded()
        # Bytes, so that it is UTF-8 whatever the terminal's encoding.
        sys.stdout.buffer.writelines(export_account(user, carrier))
        sys.stdout.buffer.flush()
        for file in carrier.lost.values():
            self.stderr.write(f"“{file.name}” is missing from the storage, and is only named.")
