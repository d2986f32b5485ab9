import socket
import ssl


class ToolError(Exception):
    """A call did not work. The model and the person both read why, and what would work."""


def cause_of(error: BaseException) -> str:
    """Of a failed request. HTTP clients wrap it in "All connection attempts failed"."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ConnectionRefusedError):
            return "it refused the connection"
        if isinstance(cause, socket.gaierror):
            return "its host name could not be looked up"
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted ({cause.verify_message.rstrip('.')})"
        if isinstance(cause, ConnectionResetError):
            return "it dropped the connection"
        inner = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else None
        cause = inner or cause.__cause__ or cause.__context__
    return str(error).rstrip(".") or type(error).__name__
