from typing import Any

from django.core.management import BaseCommand, CommandParser

from chatapp.accounts import keys, people


class Command(BaseCommand):
    help = "Print a new API key for a person, who is created if new. It is shown only this once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--admin", action="store_true", help="make the person an admin")

    def handle(self, *, name: str, admin: bool, **_: Any) -> None:
        self.stdout.write(keys.create(people.ensure(name, admin=admin)))
