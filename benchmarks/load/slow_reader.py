"""What it costs the web process when a client asks for much and reads none of it."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress

from django.core.files.base import ContentFile
from websockets.exceptions import ConnectionClosed

from benchmarks.load import tabs, texts
from benchmarks.load.installation import Installation, Person, people, running
from benchmarks.load.options import Options
from chatapp.conversations.models import Message, Role
from chatapp.knowledge.models import File
from tests.support.app import ChatEngine

REPLY_WORDS = 20_000
WATCHES = 1000
DOWNLOAD_BYTES = 40 << 20
DOWNLOADS = 5


async def measure(options: Options) -> None:
    (person,) = people(1)
    with ChatEngine() as engine, running(options, engine.url) as installation:
        await installation.idle()
        await _report("A socket", installation, _socket(installation, person, options))
        stored = File(owner=person.user, name="big", size=DOWNLOAD_BYTES, status=File.Status.FAILED)
        stored.content.save("big", ContentFile(bytes(DOWNLOAD_BYTES)))
        await _report("Downloads", installation, _downloads(installation, person, stored.pk))


async def _report(case: str, installation: Installation, asking: Awaitable[int]) -> None:
    before = peak = installation.web.memory_info().rss
    task = asyncio.ensure_future(asking)
    while not task.done():
        peak = max(peak, installation.web.memory_info().rss)
        await asyncio.sleep(0.01)
    print(f"{case}: asked for {await task / 1e6:.0f} MB, and cost {(peak - before) / 1e6:.0f} MB")


async def _socket(installation: Installation, person: Person, options: Options) -> int:
    text = "".join(texts.words(REPLY_WORDS, 0))
    reply = Message.objects.create(
        conversation_id=person.new_chat(), role=Role.ASSISTANT, content=text
    )
    asked = 0
    async with tabs.opened(installation, person) as tab:
        tab.connection.transport.pause_reading()
        with suppress(ConnectionClosed):
            for _ in range(options.scaled(WATCHES)):
                await tab.send("watch", message_id=str(reply.id))
                asked += 2 * len(text)  # as a delta, and in the finished message
                await asyncio.sleep(0.01)
        await installation.idle()
    return asked


async def _downloads(installation: Installation, person: Person, file_id: str) -> int:
    request = (
        f"GET /api/files/{file_id}/content HTTP/1.1\r\n"
        f"Host: localhost\r\nAuthorization: Bearer {person.key}\r\n\r\n"
    )
    writers = []
    for _ in range(DOWNLOADS):
        reader, writer = await asyncio.open_connection("127.0.0.1", installation.app.port)
        writer.write(request.encode())
        if b" 200 " not in (status := await reader.readline()):
            raise SystemExit(f"The download failed: {status!r}")
        writers.append(writer)
    await installation.idle()
    for writer in writers:
        writer.close()
    return DOWNLOADS * DOWNLOAD_BYTES
