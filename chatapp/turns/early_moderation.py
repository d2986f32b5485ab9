"""The classifier reads a message while it is being stored, and its turn takes the reading.

Only the turn asks the judge, since the message may yet be refused by a limit.
"""

import asyncio
from dataclasses import dataclass
from uuid import UUID

from chatapp.accounts.models import User
from chatapp.base import background
from chatapp.policies import checks, stored
from chatapp.policies.models import Policy
from chatapp.turns.request import TurnRequest
from safety import Reading, Verdict

# The message may yet be refused by a limit, so a person has one early check at a time, on little.
_LONGEST = 2000
_KEPT_SECONDS = 5  # for a turn that never comes, or that another process takes


@dataclass(frozen=True)
class ModerationInput:
    text: str
    earlier: list[str]


@dataclass(frozen=True)
class _Begun:
    said: ModerationInput
    fingerprint: str  # of the policy
    reading: asyncio.Task[Reading]


_begun: dict[int, _Begun] = {}  # by person


def begin(user: User, policy: Policy, leaf_id: UUID | None, content: str) -> list[str] | None:
    """Start on `content`, which is to follow `leaf_id`. Returns the messages read with it."""
    if len(content) > _LONGEST:
        return None
    said = ModerationInput(checks.scan(policy, content).text, stored.said_before(leaf_id))
    background.call_soon(lambda: _begin(user.pk, policy, said))
    return said.earlier


def _begin(person: int, policy: Policy, said: ModerationInput) -> None:
    if person in _begun:
        return
    task = asyncio.create_task(checks.read_message(policy, said.text, said.earlier))
    task.add_done_callback(lambda _: task.cancelled() or task.exception())  # logged where it arose
    _begun[person] = begun = _Begun(said, policy.fingerprint, task)
    asyncio.get_running_loop().call_later(_KEPT_SECONDS, _forget, person, begun)


async def verdict(turn: TurnRequest, said: ModerationInput) -> Verdict:
    """The early check's, if it read just this under just this policy. Otherwise a new one."""
    begun = _begun.get(turn.user.pk)
    if begun and (begun.said, begun.fingerprint) == (said, turn.policy.fingerprint):
        _forget(turn.user.pk, begun)
        reading = await begun.reading
    else:
        reading = await checks.read_message(turn.policy, said.text, said.earlier)
    return await checks.settled(turn.policy, reading, turn.second_opinion())


def _forget(person: int, begun: _Begun) -> None:
    if _begun.get(person) is begun:
        del _begun[person]
