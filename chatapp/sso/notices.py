"""Alerts about a provider. They name nobody, and end when an admin saves or deletes it."""

from chatapp.accounts.models import Provider
from chatapp.monitoring import alerts

_ENDING = "Save the provider under Single sign-on to end this alert."


def overage(provider: Provider) -> None:
    outcome = (
        "Such people are refused, since a group is required."
        if provider.required_group
        else "Their groups and role were left as they are. The audit log says who."
    )
    alerts.report(
        f"sign-on-overage:{provider.pk}",
        f"Someone is in more groups than {provider} will list at a sign-in. {outcome} Entra lists "
        f"up to 200: have it send only those assigned to the application. {_ENDING}",
    )


def groups_missing(provider: Provider) -> None:
    alerts.report(
        f"sign-on-groups:{provider.pk}",
        f"{provider} sent no list of groups (the claim “{provider.groups_claim}”) at a sign-in, so "
        "someone lost the groups or role that its mappings give. The audit log says who. If they "
        f"are still in those groups, check the claim's name and the scopes. {_ENDING}",
    )


def no_audience(provider: Provider) -> None:
    alerts.report(
        f"sign-on-audience:{provider.pk}",
        f"Someone new was turned away by single sign-on. Under Single sign-on, give {provider} "
        "allowed domains or a required group, or let anyone in.",
    )


def end(provider: Provider) -> None:
    for cause in ("overage", "groups", "audience"):
        alerts.report(f"sign-on-{cause}:{provider.pk}", None)
