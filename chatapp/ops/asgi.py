"""The ASGI application: HTTP to Django, /ws to the consumer, under the base path or not."""

from collections.abc import Awaitable, Callable
from typing import Any

from channels.routing import ProtocolTypeRouter
from django.conf import settings

from chatapp.ops.intake import Handler
from chatapp.web.socket.consumer import ChatConsumer
from chatapp.web.socket.voice import VoiceConsumer, is_for_voice

_by_protocol = ProtocolTypeRouter({"http": Handler(), "websocket": ChatConsumer.as_asgi()})
_voice = VoiceConsumer.as_asgi()


async def application(
    scope: dict[str, Any], receive: Callable[..., Awaitable[Any]], send: Callable[..., Any]
) -> None:
    """Some proxies strip the base path and some pass it on. From here on it is always there."""
    base, path = settings.CONFIG.base_path, scope["path"]
    if path == base:
        path += "/"
    elif not path.startswith(f"{base}/"):
        path = base + path
    handler = _voice if path == f"{base}/ws" and is_for_voice(scope) else _by_protocol
    if scope["type"] == "http" and settings.SECURE_SSL_REDIRECT:
        # Unless the proxy says otherwise. One that says nothing would be redirected for ever.
        scope = scope | {"scheme": "https"}
    await handler(scope | {"path": path, "root_path": base}, receive, send)
