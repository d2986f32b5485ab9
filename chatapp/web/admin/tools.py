from contextlib import suppress
from typing import Any

from asgiref.sync import async_to_sync
from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from unfold.admin import TabularInline

from chatapp.tools import choosing, interpreter, servers
from chatapp.tools.errors import ToolError
from chatapp.tools.models import McpServer, McpTool, ToolSettings
from chatapp.tools.web import searxng
from chatapp.tools.web.addresses import Exceptions
from chatapp.web.panel.forms import PageForm, edit
from chatapp.web.panel.pages import ModelAdmin, page
from chatapp.web.panel.secret_fields import SealedField


class SettingsForm(PageForm):
    class Meta:
        model = ToolSettings
        fields = ["python", "searxng_url", "reads_pages", "private_addresses"]
        fields += ["follows_measure", "automatic_models"]
        widgets = {
            name: forms.Textarea({"rows": 3}) for name in ("private_addresses", "automatic_models")
        }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        fault = interpreter.tested().result()
        state = (
            f" It is off whatever you choose. {fault}" if fault else " Its walls passed their test."
        )
        self.fields["python"].help_text = f"{self.fields['python'].help_text}{state}"
        scores = (
            (score.model, "passed" if score.passed else "did not pass", score.detail)
            for score in choosing.scores(self.instance)
        )
        measure = self.fields["follows_measure"]
        listed = format_html_join("", "<br>{} {}: {}.", scores)
        measure.help_text = format_html("{}{}", measure.help_text, listed)

    def clean_searxng_url(self) -> str:
        url: str = self.cleaned_data["searxng_url"]
        if url and url != self.instance.searxng_url:
            try:
                with suppress(searxng.EnginesDownError):  # the address is right all the same
                    async_to_sync(searxng.search)(url, "hearth")
            except ToolError as error:
                raise forms.ValidationError(str(error)) from error
        return url

    def clean_private_addresses(self) -> str:
        entries: list[str] = self.cleaned_data["private_addresses"].replace(",", " ").split()
        for entry in entries:
            try:
                Exceptions.parse([entry])
            except ValueError:
                raise forms.ValidationError(
                    f"{entry} is no host name, address or network. Give no scheme or port."
                ) from None
        return "\n".join(entries)


@page("tools/built-in/", section="Tools", title="Built-in tools", icon="construction", position=10)
def tool_settings(request: HttpRequest) -> HttpResponse:
    form = SettingsForm(
        request.POST if request.method == "POST" else None, instance=ToolSettings.current()
    )
    return edit(request, form, "Built-in tools", "tools.change", request.path)


class ServerForm(forms.ModelForm):  # type: ignore[type-arg]
    token = SealedField()
    token.help_text = "Stored encrypted. If left empty, it stays until the address changes."
    found: list[McpTool] | None = None

    def clean_token(self) -> str:
        """A saved token does not follow the server to a new address."""
        kept = "" if "address" in self.changed_data else self.instance.token
        return str(self.cleaned_data["token"] or kept)

    def clean(self) -> None:
        super().clean()
        if self.errors or not self.cleaned_data["enabled"]:  # one that is down can be turned off
            return
        asked = McpServer(**{key: self.cleaned_data[key] for key in ("name", "address", "token")})
        try:
            self.found = async_to_sync(servers.discover)(asked)
        except ToolError as error:
            self.add_error("address", str(error))


class ToolInline(TabularInline):  # type: ignore[misc]
    model = McpTool
    fields = ["name", "description", "read_only", "enabled", "asks"]
    readonly_fields = ["name", "description", "read_only"]
    extra = max_num = 0
    can_delete = False
    hide_title = True


@admin.register(McpServer)
class ServerAdmin(ModelAdmin):
    section = "Tools"
    title = "MCP servers"
    icon = "extension"
    position = 20
    intro = (
        "Saving a server reads its list of tools. People are asked before each call, unless the "
        "server says that the tool only reads."
    )
    form = ServerForm
    fields = ["name", "address", "token", "enabled"]
    list_display = ["name", "address", "offered_tools", "enabled"]

    def offered_tools(self, server: McpServer) -> int:
        return server.tools.filter(enabled=True).count()

    def get_inlines(self, request: HttpRequest, obj: McpServer | None) -> list[type]:
        return [ToolInline] if obj else []

    def save_related(self, request: HttpRequest, form: ServerForm, *rest: Any, **more: Any) -> None:
        super().save_related(request, form, *rest, **more)
        if form.found is not None:
            servers.keep(form.instance, form.found)

    def response_add(self, request: HttpRequest, obj: McpServer, *_: object) -> HttpResponse:
        messages.success(request, f"{obj} was added. Look over its tools below.")
        return HttpResponseRedirect(reverse("admin:tools_mcpserver_change", args=[obj.pk]))
