"""The process's own client of Redis, beside those of Channels and Celery. It gives up quickly."""

from functools import cache

from django.conf import settings
from redis import Redis


@cache
def client() -> Redis:
    """Only where HEARTH_REDIS_URL is set. Any thread may use it."""
    assert settings.CONFIG.redis_url
    return Redis.from_url(settings.CONFIG.redis_url, socket_timeout=3, socket_connect_timeout=2)
