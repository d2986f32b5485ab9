from django.urls import include, path, re_path
from django.views.decorators.csrf import csrf_exempt

from chatapp.accounts.oidc.browser import callback
from chatapp.api import failures, page
from chatapp.api.root import api
from chatapp.api.socket.handshake import upgrade_required
from chatapp.monitoring.metrics import metrics
from chatapp.ops.health import health

urlpatterns = [
    path("health", health),
    path("metrics", metrics),
    path("ws", upgrade_required),
    path("oidc/callback", callback),
    path("api/", api.urls),
    path("", include("chatapp.panel.urls")),
    path("", include("chatapp.v1.urls")),
    re_path(r"^api(?:/|$)", csrf_exempt(failures.not_found)),
    re_path(r"^(?P<name>.*)$", page.serve),
]

handler400 = failures.bad_request
handler404 = failures.not_found
handler500 = failures.server_error
