from typing import Any

from django.core.management import BaseCommand, CommandParser

from chatapp.accounts import inviting
from chatapp.accounts.models import Site
from chatapp.ops import address


class Command(BaseCommand):
    help = "Print a one-time link at which a person, who is created if new, sets their password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--admin", action="store_true", help="make the person an admin")

    def handle(self, *, name: str, admin: bool, **_: Any) -> None:
        origin = Site.current().origin or address.DEFAULT_ORIGIN
        self.stdout.write(inviting.by_name("command line", name, origin, admin=admin))
