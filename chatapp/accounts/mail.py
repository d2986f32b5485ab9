"""Mail that Hearth sends, always from a job. Each function says whether anything will be sent."""

from chatapp.accounts.jobs import send_mail
from chatapp.accounts.models import MailServer, User
from chatapp.accounts.sealing import seal
from chatapp.base.jobs.registry import enqueue


def to_person(user: User, subject: str, body: str) -> bool:
    if not (user.email and MailServer.objects.exists()):
        return False
    # A body may hold a sign-in link, which the database must not.
    enqueue(send_mail, {"to": user.email, "subject": subject, "body": seal(body)}, owner=user)
    return True


def to_admins(subject: str, body: str) -> bool:
    admins = User.objects.filter(is_superuser=True, is_active=True)
    sent = [to_person(admin, subject, body) for admin in admins]
    return any(sent)


def link(user: User, url: str) -> bool:
    """An admin's invitation or password reset."""
    if user.has_usable_password():
        subject, opening = "Set a new Hearth password", "An admin made you a link to a new password"
    else:
        subject, opening = "You are invited to Hearth", "Choose a password to join your team's chat"
    body = f"{opening}:\n\n{url}\n\nYour name there is {user}. The link works once, for 7 days.\n"
    return to_person(user, subject, body)
