"""Keeping keys out of logs, errors and the verifier's environment."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from pytest_fcl.errors import FclError, SpecError
from pytest_fcl.vibe.exits import ProviderError
from pytest_fcl.vibe.settings import Model

HIDDEN = "[hidden]"

_LONGEST_COMPLAINT = 600

# `KEY` alone says too little: `SORT_KEY` is no secret.
_KEY_WORDS = (
    r"(?:api|access|secret|private|admin|auth|license|subscription"
    r"|openai|openrouter|anthropic|claude|gemini|groq|mistral|cerebras|deepseek|azure|llm)[_-]?key"
    r"|(?:auth|access|api|bearer)[_-]?token"
)
_SECRET_WORDS = (
    rf"{_KEY_WORDS}|(?<![a-z])token|secret|passw(?:or)?d|passphrase|credentials?|authorization"
    r"|(?:db|mysql|redis|smtp)_(?:pass|pwd)"
)
_SECRET_NAME = re.compile(rf"(?i)(?:{_SECRET_WORDS})s?(?<!tokens)(?:_?\d+)?$")
_KEY_INSIDE_NAME = re.compile(rf"(?i)(?:{_KEY_WORDS})_")
_NAMED_SECRET = re.compile(
    rf"""(?i)(?:{_SECRET_WORDS}|bearer|(?<=[-?&])key|(?<=[?&])(?:code|sig))["']?[=:\s]+["']?"""
    r"""(?:(?:bearer|basic)\s+)?([^\s"'&]+)"""
)
_SWITCH = re.compile(r"(?i)true|false|yes|no|on|off|\d{0,3}")
_URL_PASSWORD = re.compile(r"://(?:[^/\s:@]*:)?([^/\s]+)@")
# A login without a password may be a token, or only a user's name, as in `https://my-team@host`.
_URL_SECRET = re.compile(r"://(?:[^/\s:@]*:|(?=[^/\s@]{20})(?=[^/\s@]*\d))([^/\s]+)@")
_URL_LOGIN = re.compile(r"://([^/\s]+)@")

_SHORTEST_KEY = 8
_SHORTEST_PLAIN_KEY = 16


class Keys:
    """The providers' keys, and whatever else is plainly named as a secret."""

    def __init__(self, models: Iterable[Model]) -> None:
        self._variables = {
            name for name, value in os.environ.items() if _is_named_secret(name, value)
        }
        places = [os.environ.get(name, "") for name in ("OPENAI_BASE_URL", "OPENAI_CUSTOM_HEADERS")]
        for model in models:
            self._variables.add(model.api_key_env or "")
            places += [model.base_url or "", model.llm_command or ""]
            places += [f"{name}={value}" for name, value in model.settings.items()]
        text = "\n".join(places)
        found = [os.environ.get(name, "").strip() for name in self._variables]
        found += _NAMED_SECRET.findall(text)
        found += _URL_PASSWORD.findall(text)
        found += _URL_SECRET.findall("\n".join(os.environ.values()))
        found += [unquote(key) for key in found]
        found += [json.dumps(key, ensure_ascii=False)[1:-1] for key in found]  # as it is quoted
        for login in _URL_LOGIN.findall(text):
            found.append(b64encode(os.fsencode(unquote(login))).decode())  # as HTTP sends it
        self._known = sorted(filter(_could_be_key, set(found)), key=len, reverse=True)

    def redact(self, text: str) -> str:
        for key in self._known:
            text = text.replace(key, HIDDEN)
        return text

    def found_in(self, text: str) -> bool:
        return any(key in text for key in self._known)

    def refuse_in(self, text: str, source: str) -> None:
        """For a text that goes to the model, and that would be wrong with its key hidden."""
        for line in self.redact(text).splitlines():
            if HIDDEN in line and line not in text:
                key = next(key for key in self._known if key in text)
                names = [name for name, value in os.environ.items() if key in value]
                origin = f" It is in the variable {min(names)}." if names else ""
                problem = f"{source} holds a key, and would go to the model"
                raise FclError(f"{problem}: {line.strip()}{origin}")

    def redact_data(self, data: Any) -> Any:
        """Value by value, as in a JSON text a key may be escaped, or be a number."""
        if isinstance(data, dict):
            return {self.redact(name): self.redact_data(value) for name, value in data.items()}
        if isinstance(data, list):
            return [self.redact_data(value) for value in data]
        return self.redact(str(data)) if self.found_in(str(data)) else data

    def redact_url(self, url: str) -> str:
        """Whatever stands before the host or after the path may be a key, however short."""
        url = _URL_PASSWORD.sub(f"://{HIDDEN}@", url)
        return self.redact(re.sub(r"\?.*", f"?{HIDDEN}", url))

    def redact_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        redacted = dict(settings)
        for name, value in settings.items():
            if _is_named_secret(name, str(value)) or self.found_in(str(value)):
                redacted[name] = HIDDEN
        return redacted

    def environment(self) -> dict[str, str]:
        """This process's variables, less those that hold a key."""
        return {name: value for name, value in os.environ.items() if not self._is_secret(name)}

    def withheld(self) -> list[str]:
        """The variables that a simulator might miss."""
        names = filter(self._is_secret, os.environ)
        return sorted(name for name in names if not name.startswith("OPENAI_"))

    def _is_secret(self, name: str) -> bool:
        value = os.environ[name]
        if name in self._variables:
            return not _is_path(value)
        has_password = _URL_PASSWORD.search(value) is not None
        return name.startswith("OPENAI_") or has_password or self.found_in(value)

    @contextmanager
    def hidden_in_errors(self) -> Iterator[None]:
        """Servers and commands echo keys. To cut before hiding would leave half a key."""
        try:
            yield
        except SpecError:
            raise
        except FclError as error:
            message = self.redact(str(error))
            if isinstance(error, ProviderError):
                message = " ".join(message.split())
                if len(message) > _LONGEST_COMPLAINT:
                    message = f"{message[:_LONGEST_COMPLAINT]} ..."
            error.args = (message,)
            raise


def hidden_option(logged: Model) -> str | None:
    """The option that a resumed run needs again, because the log could not hold it."""
    values = {
        "--llm-command": logged.llm_command,
        "--base-url": logged.base_url,
        "--setting": str(logged.settings),
    }
    return next((option for option, value in values.items() if HIDDEN in (value or "")), None)


def _is_named_secret(name: str, value: str) -> bool:
    if _SECRET_NAME.search(name):
        return not _SWITCH.fullmatch(value)  # as in USE_TOKEN=1
    # AWS_BEARER_TOKEN_BEDROCK is one, and ACCESS_TOKEN_MINUTES is not.
    return bool(_KEY_INSIDE_NAME.search(name)) and len(value) >= _SHORTEST_PLAIN_KEY


def _could_be_key(value: str) -> bool:
    """Hiding a placeholder such as `anything` or `12345678` could damage an AM."""
    is_plain = value.replace("_", "").isalpha() or value.isdigit()
    shortest = _SHORTEST_PLAIN_KEY if is_plain else _SHORTEST_KEY
    return len(value) >= shortest and not _is_path(value)


def _is_path(value: str) -> bool:
    return value.startswith("/") and os.path.lexists(value)
