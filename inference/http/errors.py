"""Refusals, in OpenAI's shape."""

from collections.abc import Mapping

from starlette.responses import JSONResponse

from inference.protocol import error_body


class ApiError(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        param: str | None = None,
        code: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.body = error_body(status, message, param, code)
        self.headers = headers

    def response(self) -> JSONResponse:
        return JSONResponse(self.body, self.status, self.headers)


class FieldError(ApiError):
    """A 400 that names the field at fault."""

    def __init__(self, field: str, problem: str, code: str | None = None) -> None:
        super().__init__(400, f"{field}: {problem}", field, code)
