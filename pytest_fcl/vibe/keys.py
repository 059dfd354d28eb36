"""Keeping keys out of logs, errors and the verifier's environment."""

import os
import re
from base64 import b64encode
from collections.abc import Iterable
from urllib.parse import unquote

from pytest_fcl.vibe.settings import Model

HIDDEN = "[hidden]"

_WORDS = "key|token|secret|passw(?:or)?d|credentials?|auth(?:orization)?"
_KEY_NAME = re.compile(rf"(?i)(?:{_WORDS})s?(?:_|$)")
_KEY_SHAPE = re.compile(r"\bsk-[\w*-]{8,}")
_RANDOM_WORD = re.compile(r"(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{20,}", re.IGNORECASE)
_PATH = re.compile(r"(?<!\S)/\S+")
_URL_PASSWORD = re.compile(r"://(?:[^/\s:@]*:)?([^/\s]+)@")
_URL_LOGIN = re.compile(r"://([^/\s]+)@")
_LABELLED_KEY = re.compile(
    rf"""(?i)(?:{_WORDS}|bearer)["']?[=:\s]+["']?(?:(?:bearer|basic)\s+)?([^\s"'&]+)"""
)


class Keys:
    """The keys that can be told from the environment and from the models' addresses."""

    def __init__(self, models: Iterable[Model]) -> None:
        places = [os.environ.get("OPENAI_BASE_URL", "")]
        for model in models:
            places += [model.base_url or "", _PATH.sub("", model.llm_command or "")]
            places += [f"{name}={value}" for name, value in model.settings.items()]
        found = [value.strip() for name, value in os.environ.items() if _KEY_NAME.search(name)]
        for pattern in (_URL_PASSWORD, _LABELLED_KEY, _RANDOM_WORD):
            found += [key for place in places for key in pattern.findall(place)]
        found += [unquote(key) for key in found]
        logins = (unquote(login) for place in places for login in _URL_LOGIN.findall(place))
        found += [b64encode(os.fsencode(login)).decode() for login in logins]  # as it is sent
        self._known = sorted(filter(_could_be_key, set(found)), key=len, reverse=True)

    def allow_words_of(self, text: str) -> None:
        """A name that the spec uses is no secret, and hiding it would damage an AM.

        A word with a digit may be a real key that was pasted there, so it stays hidden.
        """
        words = set(re.findall(r"\b[^\W\d]+\b", text))
        self._known = [key for key in self._known if key not in words]

    def redact(self, text: str) -> str:
        for key in self._known:
            text = text.replace(key, HIDDEN)
        return _KEY_SHAPE.sub(HIDDEN, text)

    def found_in(self, text: str) -> bool:
        return self.redact(text) != text

    def redact_url(self, url: str) -> str:
        """Whatever stands before the host or after the path may be a key, however short."""
        url = _URL_PASSWORD.sub(f"://{HIDDEN}@", url)
        return self.redact(re.sub(r"\?.*", f"?{HIDDEN}", url))

    def environment(self) -> dict[str, str]:
        """This process's variables, less those that hold a key."""
        return {
            name: value
            for name, value in os.environ.items()
            if not (name.startswith("OPENAI_") or self._holds_key(value))
        }

    def withheld(self) -> list[str]:
        """The variables that a simulator might miss."""
        names = os.environ.keys() - self.environment().keys()
        return sorted(name for name in names if not name.startswith("OPENAI_"))

    def _holds_key(self, value: str) -> bool:
        if self.found_in(value) or _URL_PASSWORD.search(value):
            return True
        # Folders are often named by a hash, and a simulator may need them.
        return not value.startswith("/") and bool(_RANDOM_WORD.search(value))


def _could_be_key(value: str) -> bool:
    """A placeholder such as `ollama` or `anything` is none, and hiding it could damage an AM."""
    is_path = value.startswith("/") and os.path.lexists(value)
    return len(value) >= (16 if value.isalpha() else 8) and not is_path
