"""What the platform's OpenID Connect issuer publishes: its addresses, keys and UserInfo."""

import logging
import ssl
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Any

import jwt
import requests
from django.conf import settings
from django.utils.translation import gettext as _

from memberships.auth.signing import LEEWAY
from memberships.errors import Unavailable

logger = logging.getLogger(__name__)

SECONDS = 3
_KEYS_LAST, _ASK_AT_MOST_EVERY = 300, 5
_ALGORITHMS = [
    *(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    *("ES256K", "EdDSA", "Ed25519", "Ed448"),
]

for _name in {"Ed25519", "Ed448"} - set(jwt.PyJWS().get_algorithms()):  # RFC 9864's names
    jwt.register_algorithm(_name, jwt.algorithms.OKPAlgorithm())


class _MisnamedError(ValueError):
    pass


class Issuer:
    """A client of the OIDC issuer. During an outage it uses the last configuration and keys."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.discovery = f"{url.rstrip('/')}/.well-known/openid-configuration"
        self._configuration: dict[str, Any] = {}
        self._keys: list[dict[str, Any]] = []
        self._failure: Exception | None = None
        self._asked_at, self._asking = -float("inf"), threading.Lock()

    def knows(self, kid: str | None) -> bool:
        return bool(kid) and any(key.get("kid") == kid for key in self._keys)

    def configuration(self) -> dict[str, Any]:
        self._refresh(is_needed=not self._configuration)
        if not self._configuration:
            raise self._unavailable()
        return self._configuration

    def scopes(self) -> str:
        """Return the scopes to request, leaving out any that the issuer does not list as supported.

        Dex refuses a sign-in that asks for an unlisted scope.
        """
        listed = self.configuration().get("scopes_supported")
        wanted = ("profile", "phone")
        offered = (
            [each for each in wanted if each in listed] if isinstance(listed, list) else wanted
        )
        return " ".join(["openid", *offered])

    def decode(
        self, token: str, *, audience: str | list[str], require: list[str]
    ) -> dict[str, Any]:
        """Verify a token from the issuer and return its claims.

        Raise `PyJWTError` for a bad token, or `Unavailable` if its key cannot be fetched.
        """
        header = jwt.get_unverified_header(token)
        kid, algorithm = header.get("kid"), header.get("alg")
        if algorithm not in _ALGORITHMS:
            raise jwt.InvalidAlgorithmError("It is not signed with a public-key algorithm")
        for is_needed in (not (self.knows(kid) if kid else self._keys), not self.knows(kid)):
            self._refresh(is_needed=is_needed)
            for key in self._candidates(kid, algorithm):
                with suppress(jwt.InvalidSignatureError, jwt.InvalidKeyError):
                    return jwt.decode(
                        token,
                        key,
                        [algorithm],
                        {"require": require},
                        audience=audience,
                        issuer=self.url,
                        leeway=LEEWAY,
                    )
        if self._failure and not self.knows(kid):
            raise self._unavailable()
        raise jwt.InvalidSignatureError("No key of the issuer made its signature")

    def user_info(self, access: str) -> dict[str, Any]:
        """Return the UserInfo claims for an access token, or `{}` if the issuer gives none."""
        if not (address := self.configuration().get("userinfo_endpoint")):
            return {}
        try:
            answer = self._get(address, Authorization=f"Bearer {access}")
            if answer.headers.get("Content-Type", "").startswith("application/jwt"):
                return self.decode(answer.text, audience=settings.PIN_OIDC_CLIENT_ID, require=[])
            return dict(answer.json())
        except (OSError, ValueError, TypeError, jwt.PyJWTError) as error:
            logger.warning("The UserInfo of PIN_OIDC_ISSUER cannot be read: %r", error)
            status = getattr(getattr(error, "response", None), "status_code", 500)
            if isinstance(error, OSError) and status >= 500:
                raise unavailable() from None
            return {}

    def _candidates(self, kid: str | None, algorithm: str) -> list[Any]:
        """Return the keys that may have signed a token.

        A key need not name its algorithm, and two keys may share an id.
        """
        found = []
        for key in self._keys:
            signs = key.get("use") != "enc" and "verify" in str(key.get("key_ops") or "verify")
            if signs and kid in (None, key.get("kid")) and key.get("alg", algorithm) == algorithm:
                with suppress(jwt.PyJWTError, KeyError, TypeError, ValueError):
                    found.append(jwt.get_algorithm_by_name(algorithm).from_jwk(key))
        return found

    def _refresh(self, *, is_needed: bool) -> None:
        """Fetch the configuration and keys again if they are old.

        The caller waits only if `is_needed`. Otherwise they are fetched in a background thread.
        """
        if is_needed:
            self._ask_if_older(_ASK_AT_MOST_EVERY)
        elif time.monotonic() - self._asked_at > _KEYS_LAST and not self._asking.locked():
            threading.Thread(target=self._ask_if_older, args=[_KEYS_LAST], daemon=True).start()

    def _ask_if_older(self, seconds: float) -> None:
        with self._asking:
            if time.monotonic() - self._asked_at > seconds:
                self._ask()

    def _ask(self) -> None:
        try:
            configuration = self._get(self.discovery).json()
            if (named := configuration["issuer"]) != self.url:
                raise _MisnamedError(f"It calls itself {named!r}, and the setting is {self.url!r}.")
            self._keys = list(map(dict, self._get(configuration["jwks_uri"]).json()["keys"]))
            self._configuration, self._failure = configuration, None
        except (OSError, ValueError, KeyError, TypeError) as error:
            logger.warning("PIN_OIDC_ISSUER cannot be used: %s: %s", type(error).__name__, error)
            self._failure = error
        self._asked_at = time.monotonic()

    def _get(self, address: str, **headers: str) -> requests.Response:
        with requests.Session() as session:
            session.verify = certificates()
            answer = session.get(address, headers=headers, timeout=SECONDS)
        answer.raise_for_status()
        steps = [*answer.history, answer]
        if self.url.startswith("https") and not all(s.url.startswith("https") for s in steps):
            raise ValueError("An https issuer led to an address with no TLS.")
        return answer

    def _unavailable(self) -> Unavailable:
        if isinstance(self._failure, _MisnamedError):
            return Unavailable(
                _(
                    "The platform's sign-in is set up wrongly: it names another issuer than "
                    "PIN_OIDC_ISSUER. Contact the platform's support."
                )
            )
        return unavailable()


_at = cache(Issuer)


def configured() -> Issuer:
    return _at(settings.PIN_OIDC_ISSUER)


def certificates() -> str | bool:
    """Return the system's CA certificates as a `verify` value for `requests`.

    Every other outgoing call trusts these, but by default `requests` uses a bundle of its own.
    """
    paths = ssl.get_default_verify_paths()
    return paths.cafile or paths.capath or True


def unavailable() -> Unavailable:
    message = _("The platform's sign-in does not answer. Try again later.")
    return Unavailable(message, retryAfter=_ASK_AT_MOST_EVERY)
