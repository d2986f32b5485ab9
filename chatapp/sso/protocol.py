"""The authorization-code flow with PKCE, from a provider's address to its verified claims."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client
from pydantic import BaseModel, HttpUrl, ValidationError

from chatapp.accounts.models import Provider
from chatapp.accounts.sealing import unseal
from chatapp.base.errors import UnavailableError

WELL_KNOWN = "/.well-known/openid-configuration"
_ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_CLOCK_SKEW_SECONDS = 60

Claims = dict[str, Any]


class Endpoints(BaseModel):
    issuer: str
    authorization_endpoint: HttpUrl
    token_endpoint: HttpUrl
    jwks_uri: HttpUrl
    userinfo_endpoint: HttpUrl | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


@dataclass(frozen=True)
class Flow:
    """What the browser's session remembers while the person is away at the provider."""

    provider_id: int
    redirect_uri: str
    destination: str
    state: str = field(default_factory=secrets.token_urlsafe)
    nonce: str = field(default_factory=secrets.token_urlsafe)
    verifier: str = field(default_factory=secrets.token_urlsafe)


class _RelyingParty(OAuth2Mixin[httpx2.Response], OpenIDMixin, BaseApp[httpx2.Response]):
    client_cls = OAuth2Client


def discover(issuer: str) -> Endpoints:
    address = issuer.rstrip("/") + WELL_KNOWN
    try:
        with _reaching(address), httpx2.Client(**_http_options()) as client:
            endpoints = Endpoints.model_validate(client.get(address).json())
    except ValidationError:
        raise UnavailableError(f"{address} does not describe an OpenID provider.") from None
    if endpoints.issuer.rstrip("/") != issuer.rstrip("/"):
        raise UnavailableError(f"The provider at {issuer} calls itself {endpoints.issuer}.")
    return endpoints


def authorization_url(provider: Provider, flow: Flow) -> str:
    made = _relying_party(provider).create_authorization_url(
        flow.redirect_uri, state=flow.state, nonce=flow.nonce, code_verifier=flow.verifier
    )
    return str(made["url"])


def redeem(provider: Provider, flow: Flow, code: str) -> Claims:
    party = _relying_party(provider, unseal(provider.client_secret))
    try:
        with _reaching(provider.issuer):
            tokens = party.fetch_access_token(
                flow.redirect_uri, code=code, code_verifier=flow.verifier
            )
            claims = party.parse_id_token(tokens, flow.nonce, leeway=_CLOCK_SKEW_SECONDS)
            if claims is None:
                raise ValueError("There is no ID token")
            # Some providers keep names and groups out of the token.
            more = party.server_metadata["userinfo_endpoint"] and party.userinfo(token=tokens)
    except (AuthlibBaseError, KeyError, TypeError, ValueError) as error:
        raise _invalid_token(provider, error) from error
    return {**more, **claims} if more and more.get("sub") == claims["sub"] else dict(claims)


def _relying_party(provider: Provider, secret: str = "") -> _RelyingParty:
    endpoints = discover(provider.issuer)
    takes_basic = "client_secret_basic" in endpoints.token_endpoint_auth_methods_supported
    method = "client_secret_basic" if takes_basic else "client_secret_post"
    party = _RelyingParty(
        FrameworkIntegration("oidc"),
        client_id=provider.client_id,
        client_secret=secret,
        client_kwargs={
            "scope": " ".join(dict.fromkeys(["openid", *provider.scopes.split()])),
            "code_challenge_method": "S256",
            "token_endpoint_auth_method": method if secret else "none",
            "leeway": 0,  # or an access token that lasts a minute counts as expired at once
            **_http_options(),
        },
    )
    party.server_metadata = endpoints.model_dump(mode="json")
    party.server_metadata["id_token_signing_alg_values_supported"] = _ALGORITHMS
    return party


def _invalid_token(provider: Provider, error: Exception) -> UnavailableError:
    if getattr(error.__cause__, "claim", None) == "nonce":
        return UnavailableError(f"{provider} answered for another sign-in. Try again.")
    is_forged = getattr(error, "error", None) == "bad_signature"
    cause = "Signature verification failed" if is_forged else error
    return UnavailableError(f"The token from {provider} is not valid: {cause!s:.200}")


def _http_options() -> dict[str, Any]:
    return {"timeout": 10, "event_hooks": {"response": [_check_answer]}}


def _check_answer(response: httpx2.Response) -> None:
    try:
        answer = json.loads(response.read())
    except ValueError:
        answer = None
    if not (response.is_success and isinstance(answer, dict)):
        cause = answer.get("error", "an error") if isinstance(answer, dict) else "no JSON object"
        raise UnavailableError(
            f"{response.url} answered {response.status_code} with {cause!s:.100}."
        )


@contextmanager
def _reaching(address: str) -> Iterator[None]:
    try:
        yield
    except (httpx2.RequestError, httpx2.InvalidURL) as error:
        where = error.request.url if isinstance(error, httpx2.RequestError) else address
        raise UnavailableError(f"{where} cannot be reached: {error}") from error
