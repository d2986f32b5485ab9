from typing import Any

from django.core.management import BaseCommand, CommandParser
from django.db import transaction

from chatapp.accounts import keys, people
from chatapp.panel import audit


class Command(BaseCommand):
    help = "Print a new API key for a person, who is created if new. It is shown only this once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--admin", action="store_true", help="make the person an admin")

    @transaction.atomic
    def handle(self, *, name: str, admin: bool, **_: Any) -> None:
        user = people.ensure(name, admin=admin)
        audit.record("command line", "apikey.add", user, f"Role: {user.role}")
        self.stdout.write(keys.create(user))
