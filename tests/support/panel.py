"""An admin at the panel, in the test's own process."""

import html

from django.test import Client

from chatapp.accounts import people
from chatapp.accounts.models import AuditEvent
from chatapp.base.jobs import execution
from chatapp.catalog.models import Entry


class Admin:
    def __init__(self):
        self.client = Client()
        self.client.force_login(people.ensure("root", admin=True))

    def read(self, path, **query):
        response = self.client.get(f"/admin/{path}", query)
        assert response.status_code == 200
        return html.unescape(response.text)

    def submit(self, path, **fields):
        """The page that results."""
        return html.unescape(self.client.post(f"/admin/{path}", fields, follow=True).text)

    def add_external(self, server, name="far", **fields):
        given = {"url": server.url, "source": server.model, "secret": server.key or ""} | fields
        page = self.submit("models/add-external/", name=name, is_offered="on", **given)
        assert "Add a model" in page, page
        return Entry.objects.get(name=name)


def run_jobs(*names):
    for job_id in execution.due().filter(name__in=names).values_list("pk", flat=True):
        execution.execute(job_id)


def details(action):
    """What the audit log says of each such action."""
    run_jobs("panel.write_event")
    return [event.detail for event in AuditEvent.objects.filter(action=action).order_by("at")]
