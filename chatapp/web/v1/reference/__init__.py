"""The browsable reference at /v1/docs, and the OpenAPI document behind it."""
