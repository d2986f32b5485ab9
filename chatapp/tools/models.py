import re
from fnmatch import fnmatchcase

from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base.singleton import Singleton
from chatapp.conversations.models import Message
from chatapp.knowledge.models import File

_MAX_WIRE_NAME = 64  # what OpenAI's API takes


class ToolSettings(Singleton):
    follows_measure = models.BooleanField(
        "let models that choose tools well do so",
        default=True,
        help_text="They need 70% right calls and at most 20% needless ones. A model that has not "
        "been measured takes a short check after its first reply.",
    )
    checks = models.JSONField(default=dict, editable=False)  # here, as every reply reads this row
    automatic_models = models.TextField(
        "models that always choose tools",
        blank=True,
        max_length=10_000,
        help_text="One name a line; * stands for anything. With a model that does not choose, "
        "people pick a tool beside the message box.",
    )
    python = models.BooleanField(
        "run Python", default=True, help_text="In a sandbox, as a tool and behind the Run button."
    )
    searxng_url = models.CharField(
        "SearXNG address",
        max_length=500,
        blank=True,
        validators=[RegexValidator(r"^https?://[^\s@?#]+\Z", "Give one like http://search:8080.")],
        help_text="Turns web search on. Search words go to it, and on to the engines that it asks.",
    )
    reads_pages = models.BooleanField(
        "read web pages",
        default=False,
        help_text="Those that people name, and those that a search finds.",
    )
    private_addresses = models.TextField(
        "private addresses that may be read",
        blank=True,
        max_length=10_000,
        help_text="One host name, address or network a line, such as wiki.corp or 10.2.0.0/16.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "tool settings"

    def __str__(self) -> str:
        return "Tools"

    def is_automatic(self, model: str) -> bool:
        patterns = filter(None, map(str.strip, self.automatic_models.splitlines()))
        return any(fnmatchcase(model, pattern) for pattern in patterns)


class McpServer(models.Model):
    name = models.CharField(
        max_length=24,
        unique=True,
        validators=[
            RegexValidator(r"^[a-z][a-z0-9-]*\Z", "Use small letters, digits and hyphens.")
        ],
        help_text="Its tools are called NAME__TOOL, so a policy can allow them all as NAME__*.",
    )
    address = models.CharField(
        max_length=500,
        help_text="A Streamable HTTP address, such as https://example.com/mcp, or the name of a "
        "program in the folder mcp/ of Hearth's data folder.",
    )
    token = models.TextField(blank=True)  # sealed
    enabled = models.BooleanField(default=True)

    class Meta:
        verbose_name = "MCP server"

    def __str__(self) -> str:
        return self.name


class McpTool(models.Model):
    """A tool as its server last described it. A change reaches no model until an admin saves."""

    server = models.ForeignKey(McpServer, models.CASCADE, related_name="tools")
    name = models.CharField(max_length=128)
    title = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    parameters = models.JSONField()
    read_only = models.BooleanField()  # by the server's word
    enabled = models.BooleanField("offered", default=True)
    asks = models.BooleanField("ask first", default=True)

    class Meta:
        verbose_name = "tool"
        ordering = ["server", "name"]
        constraints = [models.UniqueConstraint("server", "name", name="mcp_tool_named_once")]

    def __str__(self) -> str:
        return self.name

    @property
    def wire_name(self) -> str:
        whole = f"{self.server.name}__{self.name}"
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", whole)[:_MAX_WIRE_NAME]
        return plain if plain == whole else f"{plain[: _MAX_WIRE_NAME - 12]}_{self.pk}"


class Approval(models.Model):
    """A question to a person, which any process can take the answer to. It holds no text."""

    id = models.UUIDField(primary_key=True)  # the step's
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    granted = models.BooleanField(null=True)
    asked_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"approval {self.id}"


class SheetReading(models.Model):
    """A reply's code could read this file, so deleting the file deletes that code's results."""

    reply = models.ForeignKey(Message, models.CASCADE, related_name="+", db_index=False)
    file = models.ForeignKey(File, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint("reply", "file", name="sheet_read_once")]

    def __str__(self) -> str:
        return f"{self.file_id} read by message {self.reply_id}"
