from django.core.management import call_command
from django.utils import timezone

from chatapp.accounts.models import SignInLink
from chatapp.jobs.registry import job


@job("accounts.sweep")
def sweep() -> None:
    """Delete sessions and links that have expired."""
    call_command("clearsessions")
    SignInLink.objects.filter(expires_at__lte=timezone.now()).delete()
