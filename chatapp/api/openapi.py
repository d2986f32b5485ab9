"""Prints the schema of the page's API, which is the source of the front end's types."""

import json
import os
import sys
from typing import Any

import django
from pydantic import TypeAdapter


def document() -> dict[str, Any]:
    """The REST routes, with the websocket's messages added to the components."""
    from chatapp.speech import events as voice
    from chatapp.web.api import schemas
    from chatapp.web.api.root import api
    from chatapp.web.socket import events

    openapi = dict(api.get_openapi_schema(path_prefix="/api/"))
    named, definitions = TypeAdapter.json_schemas(
        [
            ("ClientMessage", "validation", TypeAdapter(events.ClientMessage)),
            ("ServerEvent", "serialization", TypeAdapter(events.ServerEvent)),
            ("VoiceMessage", "validation", TypeAdapter(voice.VoiceMessage)),
            ("VoiceEvent", "serialization", TypeAdapter(voice.VoiceEvent)),
            ("Error", "serialization", TypeAdapter(schemas.Error)),
        ],
        ref_template="#/components/schemas/{model}",
    )
    components = openapi["components"]["schemas"]
    components.update({name: schema for (name, _), schema in named.items()} | definitions["$defs"])
    return openapi


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "chatapp.settings"
    django.setup()
    json.dump(document(), sys.stdout, indent=2, sort_keys=True)
