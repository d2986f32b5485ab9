from django.urls import path, re_path

from chatapp.web.v1 import (
    completions,
    embeddings,
    endpoint,
    listing,
    moderations,
    resources,
    speech,
    transcriptions,
)
from chatapp.web.v1.reference import views as reference

_OPENAI_PATHS = (
    "chat/completions|completions|responses|embeddings|moderations|audio|models|files|vector_stores"
)

urlpatterns = [
    path("v1/chat/completions", completions.chat),
    path("v1/completions", completions.complete),
    path("v1/embeddings", embeddings.create),
    path("v1/moderations", moderations.create),
    path("v1/audio/speech", speech.create),
    path("v1/audio/transcriptions", transcriptions.create),
    path("v1/models", listing.list_models),
    path("v1/models/<path:name>", listing.get_model),
    *resources.urls(),
    path("v1/openapi.json", reference.openapi),
    re_path(r"^v1/docs(?:/(?P<name>[\w.-]+))?$", reference.page),
    re_path(r"^v1(?:/|$)", endpoint.not_found),
    re_path(rf"^(?:{_OPENAI_PATHS})(?:/|$)", endpoint.without_prefix),
]
