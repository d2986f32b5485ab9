"""Handing one message to the mail server."""

from django.core.mail import EmailMessage
from django.core.mail.backends.smtp import EmailBackend

from chatapp.accounts.models import MailServer
from chatapp.accounts.sealing import unseal
from chatapp.base.errors import UnavailableError

_TIMEOUT_SECONDS = 20


def deliver(server: MailServer, to: str, subject: str, body: str) -> None:
    connection = EmailBackend(
        host=server.host,
        port=server.port,
        username=server.username,
        password=unseal(server.password),
        use_tls=server.security == MailServer.Security.STARTTLS,
        use_ssl=server.security == MailServer.Security.TLS,
        timeout=_TIMEOUT_SECONDS,
    )
    one_line = " ".join(subject.split())
    try:
        EmailMessage(
            one_line, body, f"Hearth <{server.sender}>", [to], connection=connection
        ).send()
    except (OSError, UnicodeError) as error:  # smtplib's and ssl's errors are OSErrors
        raise UnavailableError(f"{server} did not take the message: {error}") from error
