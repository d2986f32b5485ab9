from typing import Any

from django.core.management import BaseCommand, CommandParser
from django.db import transaction

from chatapp.accounts import audit, links, people, standing, totp
from chatapp.accounts.models import Site
from chatapp.base.errors import NotFoundError
from chatapp.ops import address
from chatapp.turns import suspension


class Command(BaseCommand):
    help = (
        "Let a locked-out admin back in: make the account an active admin, turn off its two-step "
        "sign-in, end its sessions, and print a one-time link that sets its password."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME")

    @transaction.atomic
    def handle(self, *, name: str, **_: Any) -> None:
        if not (before := standing.of(people.find(name))):
            raise NotFoundError(f"nobody is called {name}. `invite NAME --admin` adds an admin.")
        user = people.ensure(name, admin=True)
        suspension.reinstate(user)
        totp.disable_two_step(user)
        people.sign_out_everywhere(user)
        audit.record("command line", "user.rescue", user, standing.changes(before, user))
        self.stdout.write(links.create(user, Site.current().origin or address.DEFAULT_ORIGIN))
