from typing import Any

from django.core.management import BaseCommand, CommandParser
from django.db import transaction

from chatapp.accounts import audit, keys, people, standing


class Command(BaseCommand):
    help = "Print a new API key for a person, who is created if new. It is shown only this once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--admin", action="store_true", help="make the person an admin")

    @transaction.atomic
    def handle(self, *, name: str, admin: bool, **_: Any) -> None:
        before = standing.of(people.find(name))
        user = people.ensure(name, admin=admin)
        changes = standing.changes(before, user) or f"Role: {user.role}"
        audit.record("command line", "apikey.add", user, changes)
        self.stdout.write(keys.create(user))
