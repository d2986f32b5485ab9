"""Refusals that a person can act on. The API shows their messages as they are."""


class RefusalError(Exception):
    status = 400
    code = "invalid"


class InvalidError(RefusalError):
    """The input cannot be used."""


class TooLongError(RefusalError):
    code = "too_long"


class UnauthenticatedError(RefusalError):
    status = 401
    code = "unauthenticated"


class ForbiddenError(RefusalError):
    """For actions that need a right. Another person's object is a NotFoundError."""

    status = 403
    code = "forbidden"


class CsrfError(ForbiddenError):
    code = "csrf"


class NotFoundError(RefusalError):
    status = 404
    code = "not_found"


class ConflictError(RefusalError):
    status = 409
    code = "conflict"


class StaleError(ConflictError):
    """What a change would replace is not what its author saw."""

    code = "stale"


class StorageFullError(RefusalError):
    status = 413
    code = "storage_full"


class LimitError(RefusalError):
    """The same request will be taken after `retry_after` seconds."""

    status = 429
    code = "rate_limited"

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class QuotaError(LimitError):
    """The day's tokens are used up."""

    code = "quota_exceeded"


class CoolingDownError(LimitError):
    code = "cooling_down"


class BlockedError(RefusalError):
    code = "content_policy_violation"


class UnavailableError(RefusalError):
    status = 503
    code = "unavailable"


class DatabaseDownError(UnavailableError):
    """The request may have taken effect. One that carries its own id can be sent again."""

    code = "unreachable"


class SearchDownError(UnavailableError):
    """The index cannot be reached."""


class DiskFullError(UnavailableError):
    status = 507
    code = "disk_full"
