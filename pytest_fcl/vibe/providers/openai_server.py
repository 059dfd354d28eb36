"""Where a request goes, by which way, and which key goes with it."""

import ipaddress
import os
import ssl
from collections.abc import Iterator
from urllib.parse import parse_qsl, urlsplit
from urllib.request import getproxies, proxy_bypass

import openai

from pytest_fcl.errors import FclError
from pytest_fcl.vibe.exits import ProviderError
from pytest_fcl.vibe.settings import Model

_OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_KEY = "OPENAI_API_KEY"
_CONNECT_SECONDS = 10.0


class Server:
    def __init__(self, model: Model) -> None:
        usual = os.environ.get("OPENAI_BASE_URL", _OPENAI_URL)
        self.url = usual if model.base_url is None else model.base_url
        self.name = _name_of(self.url)
        self._is_usual = self.is_openai or self.url.rstrip("/") == usual.rstrip("/")
        self._key_variable = model.api_key_env or ""
        if self._is_usual and not model.api_key_env:
            self._key_variable = _OPENAI_KEY
        self.key = os.environ.get(self._key_variable, "").strip()
        self._timeout = model.request_timeout
        self._is_local = _is_loopback(urlsplit(self.url).hostname or "")
        self._check_key()

    @property
    def is_openai(self) -> bool:
        return self.url.rstrip("/") == _OPENAI_URL

    @property
    def key_advice(self) -> str:
        if self._key_variable:
            return f"check {self._key_variable}"
        return (
            "name the variable that holds it with --api-key-env (`api_key_env` in an experiment), "
            f"as {_OPENAI_KEY} goes only to OpenAI, or to the OPENAI_BASE_URL beside it"
        )

    def _check_key(self) -> None:
        if self.is_openai and not self.key:
            raise ProviderError(
                f"No key is set for OpenAI; {self.key_advice}. "
                "Or name a model of your own, with --base-url or --llm-command."
            )
        if not (self.key.isascii() and self.key.isprintable()):
            problem = "holds characters that no key has; copy it again"
            raise ProviderError(f"{self._key_variable} {problem}.")

    def client(self) -> openai.OpenAI:
        try:
            # A proxy could not reach this machine's loopback, and would see the key.
            http_client = openai.DefaultHttpxClient(trust_env=not self._is_local)
        except (ImportError, ValueError, OSError) as error:
            raise ProviderError(
                f"Cannot use the proxy or the certificates that the environment names: {error}"
            ) from None
        address, _, query = self.url.partition("?")
        return openai.OpenAI(
            api_key=self.key or "none",  # the client insists on one
            base_url=address,
            default_query=dict(parse_qsl(query)),
            timeout=openai.Timeout(self._timeout, connect=_CONNECT_SECONDS),
            max_retries=0,  # the client would also retry a spent quota, and a paid timeout
            http_client=http_client,
        )

    def headers(self) -> dict[str, str | openai.Omit]:
        """What the client takes from OPENAI_ variables is kept from other servers, like the key."""
        if self._is_usual:
            return {}
        custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        names = [line.partition(":")[0].strip() for line in custom]
        names += ["OpenAI-Organization", "OpenAI-Project"]
        omitted = {name: openai.Omit() for name in names if name.lower() != "authorization"}
        return {**omitted, "Authorization": f"Bearer {self.key or 'none'}"}

    def explain(self, error: openai.APIConnectionError) -> ProviderError:
        causes = list(_causes(error))
        for cause in causes:
            if isinstance(cause, ssl.SSLCertVerificationError):
                return ProviderError(
                    f"The certificate of {self.name} is not trusted ({cause.verify_message}). "
                    "If you trust its issuer, name that certificate's file in SSL_CERT_FILE."
                )
        if is_slow_reply(error):
            return ProviderError(f"{self.name} did not answer in time; raise --request-timeout.")
        why = next(filter(None, map(str, reversed(causes))))
        if self._has_proxy():
            advice = "check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY"
            return ProviderError(f"Cannot reach {self.name} through the proxy ({why}); {advice}.")
        advice = "check that it is up, and --base-url"
        return ProviderError(f"Cannot reach {self.name} ({why}); {advice}.")

    def _has_proxy(self) -> bool:
        url = urlsplit(self.url)
        is_set = not getproxies().keys().isdisjoint({url.scheme, "all"})
        return is_set and not self._is_local and not proxy_bypass(url.hostname or "")


def is_slow_reply(error: openai.APIConnectionError) -> bool:
    """The client has one error for all timeouts, and its HTTP library differs between versions."""
    never_connected = type(error.__cause__).__name__ == "ConnectTimeout"
    return isinstance(error, openai.APITimeoutError) and not never_connected


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _name_of(url: str) -> str:
    if url.rstrip("/") == _OPENAI_URL:
        return "OpenAI"
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and url.isprintable():
            return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    except ValueError:
        pass
    raise FclError("A base URL looks like http://localhost:8080/v1; check the one you gave.")
