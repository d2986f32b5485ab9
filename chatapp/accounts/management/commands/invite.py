from typing import Any

from django.core.management import BaseCommand, CommandParser
from django.db import transaction

from chatapp.accounts import links, people
from chatapp.ops import address
from chatapp.ops.models import Site
from chatapp.panel import audit


class Command(BaseCommand):
    help = "Print a one-time link at which a person, who is created if new, sets their password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--admin", action="store_true", help="make the person an admin")

    @transaction.atomic
    def handle(self, *, name: str, admin: bool, **_: Any) -> None:
        origin = Site.current().origin or address.DEFAULT_ORIGIN
        user = people.ensure(name, admin=admin)
        audit.record("command line", "user.link", user, f"Role: {user.role}")
        self.stdout.write(links.create(user, origin))
