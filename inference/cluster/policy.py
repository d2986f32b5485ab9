"""Which replica takes a request. Plain data in and out, since Ray's router API is in alpha."""

import hashlib
import random
from collections import OrderedDict
from collections.abc import Mapping

from inference.cluster.calls import Affinity

Loads = Mapping[str, int]  # each replica's running and queued requests

# A replica is overloaded when it has this many requests more than the least busy one, and a quarter
# more besides. Leaving a conversation's cache costs more than leaving a system prompt's.
SLACK_FOR_HELD = 4
SLACK_FOR_NEW = 2


class PrefixPolicy:
    """A conversation stays where it last was, and a new one goes to its person's home.

    Homes are computed, not remembered, so that several gateways, or one that has just started,
    mostly agree without a word between them.
    """

    def __init__(self, capacity: int = 200_000) -> None:
        self._capacity = capacity
        self._holders = OrderedDict[bytes, str]()  # by prefix, the least recently used first

    def choose(self, affinity: Affinity, loads: Loads) -> str:
        least = min(loads.values())
        for prefix in reversed(affinity.prefixes):
            if (holder := self._holders.get(prefix, "")) in loads:
                if loads[holder] < 1.25 * least + SLACK_FOR_HELD:
                    return holder
                break
        if affinity.home:
            home = max(loads, key=lambda replica: _weight(affinity.home, replica))
            if affinity.pinned or loads[home] < 1.25 * least + SLACK_FOR_NEW:
                return home
        return random.choice([replica for replica, load in loads.items() if load == least])

    def note(self, affinity: Affinity, replica: str) -> None:
        """The request has gone there, so that is where its prompt is cached."""
        for prefix in affinity.prefixes:
            self._holders[prefix] = replica
            self._holders.move_to_end(prefix)
        while len(self._holders) > self._capacity:
            self._holders.popitem(last=False)


class RandomPolicy(PrefixPolicy):
    """What the benchmark compares with."""

    def choose(self, affinity: Affinity, loads: Loads) -> str:
        return random.choice(list(loads))


def _weight(home: bytes, replica: str) -> bytes:
    """Rendezvous hashing: a replica that comes or goes moves only its own share of homes."""
    return hashlib.blake2b(home + replica.encode(), digest_size=8).digest()
