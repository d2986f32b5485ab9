from django.urls import path, re_path

from chatapp.v1 import catalogue, completions, embeddings, endpoint, moderations
from chatapp.v1.reference import views as reference

urlpatterns = [
    path("v1/chat/completions", completions.chat),
    path("v1/completions", completions.complete),
    path("v1/embeddings", embeddings.create),
    path("v1/moderations", moderations.create),
    path("v1/models", catalogue.list_models),
    path("v1/models/<path:name>", catalogue.get_model),
    path("v1/openapi.json", reference.openapi),
    re_path(r"^v1/docs(?:/(?P<name>[\w.-]+))?$", reference.page),
    re_path(r"^v1(?:/|$)", endpoint.not_found),
]
