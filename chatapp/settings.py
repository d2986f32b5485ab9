"""Django's settings. This is the only place where the HEARTH_* variables choose back ends."""

import os
import sys
from operator import attrgetter
from typing import Any

import dj_database_url
from django.conf import global_settings

from chatapp.base import config, datafolder
from chatapp.web.panel.look import unfold_settings

CONFIG = config.load()

DEBUG = False
SECRET_KEY = CONFIG.secret_key or datafolder.secret_key(CONFIG.data)
ROOT_URLCONF = "chatapp.web.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False
APPEND_SLASH = False

INSTALLED_APPS = [
    # The panel before Unfold, and Unfold before the admin: the first template found wins.
    "chatapp.web.panel",
    "unfold.apps.BasicAppConfig",
    "unfold.contrib.filters",
    "chatapp.web.panel.apps.PanelAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "chatapp.accounts",
    "chatapp.answers",
    "chatapp.backups",
    "chatapp.catalog",
    "chatapp.conversations",
    "chatapp.deletion",
    "chatapp.history",
    "chatapp.base.jobs",
    "chatapp.judge",
    "chatapp.knowledge",
    "chatapp.memory",
    "chatapp.monitoring",
    "chatapp.ops",
    "chatapp.plans",
    "chatapp.policies",
    "chatapp.tools",
    "chatapp.transfer",
    "chatapp.turns",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "chatapp.web.headers.ProtectiveHeaders",
    "chatapp.web.page.ExplainToBrowser",
    "chatapp.web.api.failures.ExplainWrongMethod",
    "chatapp.web.api.failures.ExplainOutage",
    "chatapp.web.reserve.lend_to_deletions",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]

# Addresses

# Colleagues reach a machine by whatever name their network gives it. Any name is safe, since
# nothing is served without a sign-in and no link is mailed or cached from the Host header.
ALLOWED_HOSTS = ["*"]
CSRF_TRUSTED_ORIGINS = [CONFIG.origin] if CONFIG.origin else []
_behind_tls = (CONFIG.origin or "").startswith("https:")
SERVED_PEM = os.environ.get(config.SERVED_PEM)
if _behind_tls:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = (CONFIG.origin or "").removeprefix("https://")
    SECURE_HSTS_SECONDS = 30 * 24 * 3600
# HSTS for subdomains, and the browsers' preload list, would bind hosts that are not Hearth's.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
FORCE_SCRIPT_NAME = CONFIG.base_path or None
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 << 20

# Sign-in

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{validator}"}
    for validator in ("MinimumLengthValidator", "CommonPasswordValidator")
]
SESSION_COOKIE_AGE = 30 * 24 * 3600
# A browser lets no plain page replace a secure cookie, so one name would bar the way back to HTTP.
_cookie_prefix = "__Secure-" if SERVED_PEM else ""
SESSION_COOKIE_NAME = f"{_cookie_prefix}hearth_session"
CSRF_COOKIE_NAME = f"{_cookie_prefix}hearth_csrf"
CSRF_COOKIE_HTTPONLY = True
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = CONFIG.base_path or "/"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _behind_tls or bool(SERVED_PEM)

# The admin panel

STATIC_URL = f"{CONFIG.base_path}/admin/static/"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
FORMAT_MODULE_PATH = "chatapp.web.panel.formats"
UNFOLD = unfold_settings(CONFIG.base_path)

# Database

_database: dict[str, Any] = (
    dict(dj_database_url.parse(CONFIG.database_url))
    if CONFIG.database_url
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": CONFIG.data / "hearth.sqlite3"}
)
if _database["ENGINE"].endswith("sqlite3"):
    _database["OPTIONS"] = {
        # A transaction that upgrades from reading to writing fails at once instead of waiting.
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        # Migration turns WAL on, which the file remembers. Deleted text is overwritten. A commit
        # waits for the disk (see chatapp.base.commits), which on macOS takes `fullfsync`.
        "init_command": "PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON",
    }
    # An in-memory database locks differently.
    _database["TEST"] = {"NAME": CONFIG.data / "test.sqlite3"}
DATABASES = {"default": _database}

# Uploads

MEDIA_ROOT = CONFIG.data
FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "chatapp.web.spooling.NamelessFileHandler",
]
_storage = "chatapp.base.s3.Storage" if CONFIG.s3_url else "chatapp.base.filestore.Storage"
STORAGES = global_settings.STORAGES | {"default": {"BACKEND": _storage}}

# Live events and jobs

CHANNEL_LAYERS: dict[str, Any] = {}  # one process needs none: see chatapp.base.live
JOB_RUNNER = "chatapp.base.jobs.runners.ThreadRunner"
if CONFIG.redis_url:
    # redis-py's default timeout equals the layer's blocking read, and would break every idle one.
    _redis = {"address": CONFIG.redis_url, "socket_timeout": 30, "socket_connect_timeout": 2}
    CHANNEL_LAYERS["default"] = {
        "BACKEND": "channels_redis.core.RedisChannelLayer",
        "CONFIG": {"hosts": [_redis], "capacity": 10_000},
    }
    JOB_RUNNER = "chatapp.base.jobs.runners.CeleryRunner"

# Logs hold no message text at any level, so the libraries that would quote it stay at WARNING.

_log_format = CONFIG.log_format or ("text" if sys.stderr.isatty() else "json")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "chatapp.base.logs.TextFormatter"},
        "json": {"()": "chatapp.base.logs.JsonFormatter"},
    },
    "filters": {
        # A 503 while the model loads is an answer, not a fault.
        "crashes": {"()": "django.utils.log.CallbackFilter", "callback": attrgetter("exc_info")}
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _log_format}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "chatapp": {"level": CONFIG.log_level.upper()},
        "django": {"handlers": [], "level": "ERROR"},
        "django.request": {"filters": ["crashes"]},
    },
}
