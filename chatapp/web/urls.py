from django.urls import include, path, re_path
from django.views.decorators.csrf import csrf_exempt

from chatapp.web import page
from chatapp.web.api import failures
from chatapp.web.api.root import api
from chatapp.web.health import health
from chatapp.web.metrics import metrics
from chatapp.web.sign_on import callback
from chatapp.web.socket.handshake import upgrade_required

urlpatterns = [
    path("health", health),
    path("metrics", metrics),
    path("ws", upgrade_required),
    path("oidc/callback", callback),
    path("api/", api.urls),
    path("", include("chatapp.web.admin.urls")),
    path("", include("chatapp.web.v1.urls")),
    re_path(r"^api(?:/|$)", csrf_exempt(failures.not_found)),
    re_path(r"^(?P<name>.*)$", page.serve),
]

handler400 = failures.bad_request
handler404 = failures.not_found
handler500 = failures.server_error
