"""The authorization-code flow with PKCE, from a provider's address to its verified claims."""

import base64
import hashlib
import secrets
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote_plus

import httpx
import jwt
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


def discover(issuer: str) -> Endpoints:
    address = issuer.rstrip("/") + WELL_KNOWN
    try:
        endpoints = Endpoints.model_validate(_call("GET", address))
    except ValidationError:
        raise UnavailableError(f"{address} does not describe an OpenID provider.") from None
    if endpoints.issuer.rstrip("/") != issuer.rstrip("/"):
        raise UnavailableError(f"The provider at {issuer} calls itself {endpoints.issuer}.")
    return endpoints


def authorization_url(provider: Provider, flow: Flow) -> str:
    challenge = base64.urlsafe_b64encode(hashlib.sha256(flow.verifier.encode()).digest())
    query = {
        "response_type": "code",
        "client_id": provider.client_id,
        "redirect_uri": flow.redirect_uri,
        "scope": " ".join(dict.fromkeys(["openid", *provider.scopes.split()])),
        "state": flow.state,
        "nonce": flow.nonce,
        "code_challenge": challenge.decode().rstrip("="),
        "code_challenge_method": "S256",
    }
    endpoint = httpx.URL(str(discover(provider.issuer).authorization_endpoint))
    return str(endpoint.copy_merge_params(query))


def redeem(provider: Provider, flow: Flow, code: str) -> Claims:
    endpoints = discover(provider.issuer)
    tokens = _exchange(provider, endpoints, flow, code)
    claims = _verify(provider, endpoints, str(tokens.get("id_token")))
    if claims.get("nonce") != flow.nonce:
        raise UnavailableError(f"{provider} answered for another sign-in. Try again.")
    # Some providers keep names and groups out of the token.
    if endpoints.userinfo_endpoint:
        bearer = {"Authorization": f"Bearer {tokens.get('access_token')}"}
        more = _call("GET", str(endpoints.userinfo_endpoint), headers=bearer)
        if more.get("sub") == claims["sub"]:
            return more | claims
    return claims


def _exchange(provider: Provider, endpoints: Endpoints, flow: Flow, code: str) -> dict[str, Any]:
    form = {
        "grant_type": "authorization_code",
        "code": code,
        "redirect_uri": flow.redirect_uri,
        "code_verifier": flow.verifier,
    }
    address, secret = str(endpoints.token_endpoint), unseal(provider.client_secret)
    if secret and "client_secret_basic" in endpoints.token_endpoint_auth_methods_supported:
        basic = (quote_plus(provider.client_id), quote_plus(secret))
        return _call("POST", address, data=form, auth=basic)
    form |= {"client_id": provider.client_id} | ({"client_secret": secret} if secret else {})
    return _call("POST", address, data=form)


def _verify(provider: Provider, endpoints: Endpoints, token: str) -> Claims:
    try:
        keys = jwt.PyJWKSet.from_dict(_call("GET", str(endpoints.jwks_uri)))
        key_id = jwt.get_unverified_header(token).get("kid")
        return jwt.decode(
            token,
            (keys[key_id] if key_id else keys.keys[0]).key,
            algorithms=_ALGORITHMS,
            audience=provider.client_id,
            issuer=endpoints.issuer,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "sub"]},
        )
    except (jwt.PyJWTError, KeyError, TypeError) as error:
        raise UnavailableError(f"The token from {provider} is not valid: {error}") from error


def _call(method: str, address: str, **options: Any) -> dict[str, Any]:
    try:
        response = httpx.request(method, address, timeout=10, **options)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UnavailableError(f"{address} cannot be reached: {error}") from error
    try:
        answer = response.json()
    except ValueError:
        answer = None
    if response.is_success and isinstance(answer, dict):
        return answer
    cause = answer.get("error", "an error") if isinstance(answer, dict) else "no JSON object"
    raise UnavailableError(f"{address} answered {response.status_code} with {cause!s:.100}.")
