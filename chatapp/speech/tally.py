"""Voice in the web app counts towards the day's tokens, as it does on /v1."""

import asyncio

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.database import query
from chatapp.plans import usage
from chatapp.plans.meters import Meters
from chatapp.policies import access
from chatapp.policies.models import Policy


@races.retried
def admit(user: User) -> Policy:
    """Raises a refusal if voice is off for them, or their day's tokens are used up."""
    policy = access.for_user(user)
    access.require(policy, "voice")
    Meters(user).check_tokens()
    return policy


class SpeechUsage:
    """Kept in memory between settlements, so that no sound waits for the database."""

    def __init__(self, user: User) -> None:
        self._user, self._tokens = user, 0

    def add(self, tokens: int) -> None:
        self._tokens += tokens

    async def settle(self) -> None:
        tokens, self._tokens = self._tokens, 0
        if tokens:
            await asyncio.shield(query(usage.count_tokens, self._user, tokens))
