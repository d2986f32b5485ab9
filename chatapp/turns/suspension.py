"""Shutting a person out at once, while keeping all that is theirs."""

from chatapp.accounts import people, throttle
from chatapp.accounts.models import SignInLink, User
from chatapp.base import races
from chatapp.conversations.models import LIVE, Message
from chatapp.turns import actions


@races.retried
def suspend(user: User) -> None:
    """Sessions, sockets, links and replies end for good. Keys rest until `reinstate`."""
    user.is_active = False
    user.save(update_fields=["is_active"])
    people.sign_out_everywhere(user)
    SignInLink.objects.filter(user=user).delete()
    replies = Message.objects.filter(conversation__owner=user, status__in=LIVE)
    for reply_id in replies.values_list("id", flat=True):
        actions.stop(user, reply_id)


def reinstate(user: User) -> None:
    user.is_active = True
    user.save(update_fields=["is_active"])
    throttle.lift(user)
