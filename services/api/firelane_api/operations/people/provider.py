"""The calls to an OpenID Connect provider, and checking its ID tokens."""

import base64
import time
from functools import cache
from typing import Annotated, Any
from urllib.parse import quote_plus, urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict

from firelane_contracts import jsontext

_SECONDS = 10
_DESCRIPTION_SECONDS = 300
_CLOCK_SKEW = 60
_MOST_BYTES = 2**20
# Never `none`, nor an HMAC, whose key could be taken from the provider's public one.
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]


class ProviderFault(Exception):
    """It could not be reached, or its answer cannot be trusted."""


def _confidential(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and parts.hostname not in ("127.0.0.1", "::1", "localhost"):
        raise ValueError(f"{url[:200]} is not an https URL")
    return url


_Url = Annotated[str, AfterValidator(_confidential)]


class Description(BaseModel):
    model_config = ConfigDict(defer_build=True)

    issuer: str
    authorization_endpoint: _Url
    token_endpoint: _Url
    jwks_uri: _Url
    userinfo_endpoint: _Url | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


class Provider:
    """The operator chose it, so unlike a step's URL it may be on a private network."""

    def __init__(self, issuer: str, client: str, secret: str | None) -> None:
        self._issuer = issuer.rstrip("/")
        self._client = client
        self._secret = secret
        self._described: tuple[float, Description] | None = None

    @staticmethod
    @cache
    def at(issuer: str, client: str, secret: str | None) -> "Provider":
        return Provider(issuer, client, secret)

    async def described(self) -> Description:
        if self._described is None or self._described[0] < time.monotonic():
            try:
                url = _confidential(f"{self._issuer}/.well-known/openid-configuration")
                description = Description.model_validate(await _call("GET", url))
            except ValueError as error:
                raise ProviderFault(f"its configuration cannot be used: {error}") from None
            if description.issuer.rstrip("/") != self._issuer:
                raise ProviderFault(f"it calls itself {description.issuer!r}, unlike FIRELANE_OIDC_ISSUER")
            self._described = time.monotonic() + _DESCRIPTION_SECONDS, description
        return self._described[1]

    async def claims(self, code: str, verifier: str, nonce: str, redirect_uri: str) -> dict[str, Any]:
        about = await self.described()
        grant = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        tokens = await self._redeem(about, grant | {"redirect_uri": redirect_uri})
        # The keys are fetched for each sign-in, so that a rotation needs no handling.
        claims = self._checked(about, str(tokens.get("id_token")), await _call("GET", about.jwks_uri), nonce)
        if "email_verified" in claims or not about.userinfo_endpoint:
            return claims
        bearer = {"Authorization": f"Bearer {tokens.get('access_token')}"}
        more = await _call("GET", about.userinfo_endpoint, headers=bearer)
        if more.get("sub") != claims["sub"]:
            raise ProviderFault("its userinfo is about someone else")
        return claims | {key: more.get(key) for key in ("email", "email_verified")}

    async def _redeem(self, about: Description, form: dict[str, str]) -> dict[str, Any]:
        if self._secret and "client_secret_basic" in about.token_endpoint_auth_methods_supported:
            pair = f"{quote_plus(self._client)}:{quote_plus(self._secret)}".encode()
            basic = {"Authorization": f"Basic {base64.b64encode(pair).decode()}"}
            return await _call("POST", about.token_endpoint, data=form, headers=basic)
        own = {"client_id": self._client} | ({"client_secret": self._secret} if self._secret else {})
        return await _call("POST", about.token_endpoint, data=form | own)

    def _checked(self, about: Description, token: str, keys: Any, nonce: str) -> dict[str, Any]:
        from joserfc import jwt
        from joserfc.errors import JoseError
        from joserfc.jwk import KeySet
        from joserfc.jws import JWSRegistry

        expected = jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW,
            iss={"essential": True, "value": about.issuer},
            aud={"essential": True, "value": self._client},
            azp={"value": self._client},
            nonce={"essential": True, "value": nonce},
            sub={"essential": True},
            exp={"essential": True},
        )
        # Providers add header parameters of their own.
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        try:
            claims = jwt.decode(token, KeySet.import_key_set(keys), registry=registry).claims
            expected.validate(claims)
        except (JoseError, ValueError, KeyError, TypeError) as error:
            raise ProviderFault(f"its ID token is not valid: {error}") from None
        return claims


async def _call(method: str, url: str, **options: Any) -> dict[str, Any]:
    import aiohttp

    timeout, body = aiohttp.ClientTimeout(_SECONDS), b""
    try:
        async with aiohttp.request(
            method, url, timeout=timeout, allow_redirects=False, **options
        ) as response:
            while len(body) <= _MOST_BYTES and (chunk := await response.content.readany()):
                body += chunk
        answer = jsontext.loads(body)
    except (aiohttp.ClientError, TimeoutError, ValueError, jsontext.BadJson) as error:
        raise ProviderFault(f"{url} gave no JSON answer ({type(error).__name__})") from None
    if response.status != 200 or not isinstance(answer, dict):
        cause = str(answer.get("error"))[:60] if isinstance(answer, dict) else "no object"
        raise ProviderFault(f"{url} answered {response.status} ({cause})")
    return answer
