import re
from email import message_from_bytes, policy
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from chatapp.accounts import mail
from chatapp.accounts.models import MailServer, Role
from chatapp.base.jobs.models import Job
from tests.chatapp.browsers import Browser, browser_of, run_jobs
from tests.support.app import PASSWORD
from tests.support.engines import free_port

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")


@pytest.fixture
def smtp(root):
    """A mail server that wants a password, and that root has entered in the panel."""
    received = []

    async def keep(_server, _session, envelope):
        received.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    port = free_port()
    server = Controller(
        SimpleNamespace(handle_DATA=keep),
        hostname="127.0.0.1",
        port=port,
        ready_timeout=60,
        auth_required=True,
        auth_require_tls=False,
        authenticator=lambda *a: AuthResult(success=a[-1].password == b"s3cret", handled=False),
    )
    server.start()
    form = {"host": "127.0.0.1", "port": port, "security": "none", "sender": "hearth@example.com"}
    form["username"] = "hearth"
    assert root.post("/admin/mail/", form | {"password": "s3cret"}).status_code == 302
    yield SimpleNamespace(received=received, form=form)
    server.stop()


def link_in(message):
    return re.search(r"\S+#\S+", message.get_content()).group()


def test_an_invitation_is_shown_and_mailed_but_never_stored(root, smtp):
    form = {"username": "ada", "email": "ada@example.com", "role": "member"}
    link = root.post("/admin/invite/", form).context["secret"]
    assert link.partition("#")[2] not in str(list(Job.objects.values()))
    run_jobs()
    [message] = smtp.received
    assert (message["To"], link_in(message)) == ("ada@example.com", link)


def test_a_forgotten_password_is_reset_by_a_link_that_no_host_header_shapes(smtp):
    browser_of("ada").call("account/email", email="ada@example.com", password=PASSWORD)
    browser = Browser(headers={"Host": "elsewhere.example"})
    assert browser.get("/api/session").json()["password_reset"]
    for name in ("nobody", "root", "ADA@example.com"):
        assert browser.send("links/request", name=name).status_code == 204
    run_jobs()
    [message] = smtp.received
    address, _, token = link_in(message).partition("#")
    assert address == "http://testserver/welcome"
    browser.call("links/redeem", token=token, password="another good one")
    assert browser.name == "ada"


def test_alerts_go_to_the_admins_while_mail_is_set_up(root, smtp):
    assert not mail.to_admins("Disk", "Nobody has an address.")
    browser_of("kim", Role.ADMIN, email="kim@example.com")
    browser_of("mod", Role.MODERATOR, email="mod@example.com")
    assert mail.to_admins("Disk\nBcc: x@example.com", "It is nearly full.")
    run_jobs()
    assert [(m["To"], m["Bcc"]) for m in smtp.received] == [("kim@example.com", None)]
    root.post("/admin/mail/", smtp.form | {"host": ""})
    assert not mail.to_admins("Disk", "Mail is off.")


def test_a_failed_test_names_the_cause_and_keeps_the_saved_password(root, smtp):
    form = smtp.form | {"test_address": "me@example.com"}
    assert "535" in root.post("/admin/mail/", form | {"password": "wrong"}).text
    assert root.post("/admin/mail/", form).status_code == 302
    assert [message["To"] for message in smtp.received] == ["me@example.com"]
    assert "s3cret" not in root.get("/admin/mail/").text + MailServer.objects.get().password
