"""Who may use each route and socket message. `test_walk.py` holds the server to this.

A line is a URL pattern, after its methods if the OpenAPI documents give any. `panel:` stands for
the six pages that Django gives a model.
"""

ANYONE = """
    health
    ws
    oidc/callback
    GET,POST,DELETE api/session
    POST api/session/code
    POST api/session/provider
    POST api/links/request
    POST api/links/inspect
    POST api/links/redeem
    api/
    admin
    admin/login/
    admin/static/panel/display.woff2
    v1/openapi.json
"""
# Patterns that are regular expressions, by an address that each takes.
ANYONE_AT = [
    "admin/static/panel/panel.css",
    "api/nothing",
    "v1/docs",
    "v1/nothing",
    "chat/completions",
    "c/{conversation_id}",
]

# With a session or a key. Each id must be of something that is theirs.
PEOPLE = """
    GET,PATCH api/preferences
    GET api/models
    GET api/voices
    GET api/search
    GET api/export
    POST api/account/password
    POST api/account/delete
    GET,POST api/account/totp
    POST api/account/totp/confirm
    POST api/account/totp/recovery-codes
    POST api/account/totp/disable
    GET,POST api/account/email
    GET,POST api/account/keys
    DELETE api/account/keys/<key_id>
    GET,PATCH api/account/training
    GET,POST api/conversations
    GET,PATCH,DELETE api/conversations/<conversation_id>
    POST api/conversations/<conversation_id>/branch
    POST api/conversations/<conversation_id>/warm
    POST api/drafts/warm
    POST api/conversations/<conversation_id>/messages
    POST api/conversations/<conversation_id>/shares
    GET api/conversations/<conversation_id>/shares/preview
    GET api/conversations/<conversation_id>/compactions
    GET api/conversations/<conversation_id>/export
    GET,PUT api/conversations/<conversation_id>/knowledge-bases
    DELETE api/conversations/<conversation_id>/knowledge-bases/lost
    GET,DELETE api/messages/<message_id>
    POST api/messages/<message_id>/stop
    POST api/messages/<message_id>/regenerate
    POST api/messages/<message_id>/read-all
    POST api/messages/<message_id>/continue
    POST api/messages/<message_id>/report
    PUT,DELETE api/messages/<message_id>/feedback
    GET,POST api/projects
    PATCH,DELETE api/projects/<project_id>
    GET,PUT api/projects/<project_id>/knowledge-bases
    GET api/shares
    DELETE api/shares/<share_id>
    DELETE api/messages/<message_id>/files/<file_id>
    POST api/files
    GET,DELETE api/files/<file_id>
    POST api/files/<file_id>/retry
    GET api/files/<file_id>/content
    GET,POST api/knowledge-bases
    GET,PATCH,DELETE api/knowledge-bases/<base_id>
    GET,POST api/knowledge-bases/<base_id>/files
    DELETE api/knowledge-bases/<base_id>/files/<file_id>
    POST api/knowledge-bases/<base_id>/search
    GET,POST,PATCH,DELETE api/memories
    PATCH,DELETE api/memories/<memory_id>
    POST api/redactions
    GET api/cases
    POST api/cases/<case_id>/appeal
    GET api/tools
    POST api/tools/python/run
    POST api/tool-calls/<call_id>/decision
    GET,POST api/imports
    GET api/imports/<import_id>
"""

# The same, but only with a key.
PROGRAMS = """
    POST v1/chat/completions
    POST v1/completions
    POST v1/embeddings
    POST v1/moderations
    POST v1/audio/speech
    POST v1/audio/transcriptions
    GET v1/models
    GET v1/models/<path:name>
    GET,POST v1/files
    GET,DELETE v1/files/<file_id>
    GET v1/files/<file_id>/content
    GET,POST v1/vector_stores
    GET,POST,DELETE v1/vector_stores/<store_id>
    POST v1/vector_stores/<store_id>/search
    GET,POST v1/vector_stores/<store_id>/files
    GET,POST,DELETE v1/vector_stores/<store_id>/files/<file_id>
    GET v1/vector_stores/<store_id>/files/<file_id>/content
    POST v1/vector_stores/<store_id>/file_batches
    GET v1/vector_stores/<store_id>/file_batches/<batch_id>
    GET v1/vector_stores/<store_id>/file_batches/<batch_id>/files
"""

# Whoever is signed in and has the link.
COLLEAGUES = """
    GET api/shared/<share_id>
    GET api/shared/<share_id>/charts/<chart_id>
"""

ADMINS = """
    POST api/admin/invitations
    PATCH api/admin/site
"""

SCRAPERS = "metrics"

# In the panel, with a session: moderators and admins.
STAFF = """
    admin/
    admin/logout/
    admin/search/
    admin/autocomplete/
    admin/jsi18n/
    admin/password_change/
    admin/password_change/done/
    admin/r/<path:content_type_id>/<path:object_id>/
    panel:policies/case
"""
STAFF_AT = ["admin/accounts/", "admin/nothing"]

# In the panel: only admins.
PANEL = """
    admin/invite/
    admin/mail/
    admin/models/
    admin/models/rows/
    admin/models/add/
    admin/models/add-external/
    admin/models/<int:pk>/
    admin/models/<int:pk>/remove/
    admin/models/budget/
    admin/alerts/
    admin/alerts/settings/
    admin/dashboard/
    admin/dashboard/metrics/
    admin/quality/
    admin/quality/settings/
    admin/quality/<int:pk>/accept/
    admin/training/
    admin/tools/built-in/
    admin/accounts/user/<path:object_id>/new_link/
    admin/accounts/user/<path:object_id>/join/
    admin/accounts/user/<path:object_id>/unjoin/
    admin/accounts/user/<path:object_id>/remove_two_step/
    admin/accounts/user/<path:object_id>/suspend/
    admin/accounts/user/<path:object_id>/reinstate/
    admin/policies/policy/<int:pk>/try/
    panel:accounts/apikey
    panel:accounts/provider
    panel:accounts/signinlink
    panel:accounts/user
    panel:answers/cachesettings
    panel:answers/publishedquestion
    panel:answers/suggestion
    panel:auth/group
    panel:jobs/job
    panel:knowledge/knowledgebase
    panel:panel/auditevent
    panel:plans/keyoverride
    panel:plans/plan
    panel:plans/usageevent
    panel:plans/useroverride
    panel:policies/policy
    panel:policies/wordlist
    panel:tools/mcpserver
"""

# By type: the event that answers it, when it names something of another person's.
CHAT_MESSAGES = {
    "ping": "pong",
    "send": "error",
    "stop": "error",
    "temporary": "error",
    "unwatch": None,
    "watch": "error",
}
VOICE_MESSAGES = {"end", "text"}  # which name nothing
VOICE_SOCKETS = ["converse", "dictate", "read"]
