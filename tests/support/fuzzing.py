"""Fuzzing that is short and the same each time, unless pytest gets `--hypothesis-profile=long`."""

from copy import deepcopy
from functools import reduce

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

IS_LONG = settings.get_current_profile_name() == "long"
_LONGER = 25


def fuzzed(examples):
    """Put it above `given`."""
    return settings(
        max_examples=examples * (_LONGER if IS_LONG else 1),
        suppress_health_check=list(HealthCheck),
    )


class Nested(list):
    """Lists within lists, which are cheap to copy and print."""

    def __init__(self, depth):
        super().__init__(reduce(lambda inner, _: [inner], range(depth), []))
        self.depth = depth

    def __repr__(self):
        return f"Nested({self.depth})"

    def __deepcopy__(self, _):
        return self


_AWKWARD = [
    *("", " ", "\0", "\ud83d", "a\udc00\0b", "\r\n", "%s{}", "x" * 3000, "\u202e", "²", "٣"),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "0001-01-01T00:00:00Z"),
    *(-1, 2**31, 2**63, 10**400, 1e308, float("nan"), float("inf"), Nested(150), Nested(300)),
]
_LEAVES = (
    st.sampled_from(_AWKWARD) | st.none() | st.booleans() | st.integers() | st.text(max_size=20)
)
ANY_JSON = st.recursive(
    _LEAVES,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "", "\0", "\ud83d", "type"]), inner, max_size=3)
    ),
    max_leaves=4,
)


def _slots(value):
    """Each container within a value, with each of its keys."""
    if type(value) in (dict, list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])


@st.composite
def damaged(draw, valid):
    """One of the valid values, with a few of its parts dropped, replaced or taken from another."""
    value = deepcopy(draw(st.sampled_from(valid)))
    for _ in range(draw(st.integers(1, 3))):
        if not (slots := list(_slots(value))):
            break
        places = st.integers(0, len(slots) - 1)
        holder, key = slots[draw(places)]
        match draw(st.sampled_from(["awkward", "awkward", "any", "move", "drop"])):
            case "awkward":
                holder[key] = draw(st.sampled_from(_AWKWARD))
            case "any":
                holder[key] = draw(ANY_JSON)
            case "move":
                other, its_key = slots[draw(places)]
                holder[key] = deepcopy(other[its_key])
            case "drop":
                del holder[key]
    return value
