"""Keeping keys out of logs, errors and the verifier's environment."""

import os
import re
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
        self._known = sorted(filter(_could_be_key, set(found)), key=len, reverse=True)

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
        """This process's variables, less those that are named or shaped like a key."""
        return {
            name: value
            for name, value in os.environ.items()
            if not (name.startswith("OPENAI_") or _KEY_NAME.search(name) or self._holds_key(value))
        }

    def _holds_key(self, value: str) -> bool:
        if self.found_in(value) or _URL_PASSWORD.search(value):
            return True
        # Folders are often named by a hash, and a simulator may need them.
        return not value.startswith("/") and bool(_RANDOM_WORD.search(value))


def _could_be_key(value: str) -> bool:
    """A placeholder such as `ollama` or `anything` is none, and hiding it could damage an AM."""
    is_path = value.startswith("/") and os.path.lexists(value)
    return len(value) >= (16 if value.isalpha() else 8) and not is_path
