from datetime import timedelta

from django.utils import timezone

from chatapp.answers import suggestions, warming
from chatapp.answers.models import CacheSettings, Candidate, PublishedQuestion
from chatapp.base.jobs.registry import job
from chatapp.llm import engine


@job("answers.warm", every=timedelta(minutes=10))
def warm() -> None:
    lifetime = CacheSettings.current().lifetime
    Candidate.objects.filter(created_at__lte=timezone.now() - lifetime).delete()
    suggestions.refresh()
    if lifetime and PublishedQuestion.objects.exists():
        engine.run(lambda _: warming.warm())
