import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chatapp.accounts import people
from chatapp.transfer.exporting import export_account


class Command(BaseCommand):
    help = "Write all of a person's data to standard output, as JSON that imports back whole."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the user whose data it is")

    def handle(self, *_: Any, name: str, **options: Any) -> None:
        user = people.find(name)
        if user is None:
            raise CommandError(f"There is no user {name!r}.")
        # Bytes, so that it is UTF-8 whatever the terminal's encoding.
        sys.stdout.buffer.writelines(export_account(user))
        sys.stdout.buffer.flush()
