"""`python -m chatapp.api.openapi`. The routes that it describes are in `chatapp.web.api`."""
