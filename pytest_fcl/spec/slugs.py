"""Short ASCII names for initial states and constraints, as node ids and file names need them."""

import re
import unicodedata
from base64 import b32encode
from hashlib import sha256

from pytest_fcl.errors import Span
from pytest_fcl.logic.language.syntax import Syntax
from pytest_fcl.spec.document import Document, parts, prose, subtrees

_LONGEST = 40
_DIGEST = 6
_SLUG = re.compile(r"[a-z0-9_]+(-[a-z0-9_]+)*")
_ACCENTS_AND_APOSTROPHES = re.compile("[\u0300-\u036f'’]")
_WORD_OR_SYMBOL = re.compile(r"""[a-z0-9]+|[^\s.,;:!?"“”„‘()/%_–—-]""")


def slug_of(text: str, noun: str) -> str:
    """The text's words. If some are left out, a digest of them all stands in for those.

    It depends on this text alone, so no other sentence can change it.
    """
    plain = _ACCENTS_AND_APOSTROPHES.sub("", unicodedata.normalize("NFKD", text).casefold())
    pieces = _WORD_OR_SYMBOL.findall(plain)
    whole = "-".join(pieces)
    if _SLUG.fullmatch(whole) and len(whole) <= _LONGEST:
        return whole
    words = "-".join(filter(_SLUG.fullmatch, pieces)) + "-"
    start = words[: _LONGEST - _DIGEST].rpartition("-")[0]
    digest = b32encode(sha256(whole.encode()).digest()).decode().lower()
    return f"{start or noun}-{digest[:_DIGEST]}"


class Titles:
    """Reads the `"text" as slug` of declarations, and keeps the texts and the slugs unique."""

    def __init__(self, document: Document, reserved: tuple[str, ...] = ()) -> None:
        self._document = document
        self._reserved = reserved
        self._texts: dict[str, Span] = {}
        self._slugs: dict[str, Span] = {}

    def read(self, tree: Syntax) -> tuple[str, str]:
        document, quoted = self._document, parts(tree)[0]
        text, span = prose(quoted), document.span(quoted)
        if not text:
            document.refuse(span, "This text cannot be empty.")
        is_new = document.claim(self._texts, text, span, "This text")

        slug = slug_of(text, str(tree.data))
        for (given,) in map(parts, subtrees(tree, "slug")):
            slug, span = str(given), document.span(given)
            if not _SLUG.fullmatch(slug) or len(slug) > _LONGEST:
                rule = f"A slug is up to {_LONGEST} of a-z, 0-9 and `_`, with `-` between words."
                document.refuse(span, f"{rule} Did you mean `{slug_of(slug, str(tree.data))}`?")

        advice = "Give another with `as some-slug` after the text."
        if slug in self._reserved:
            document.refuse(span, f"The slug `{slug}` belongs to a generic constraint. {advice}")
        elif (first := self._slugs.setdefault(slug, span)) is not span and is_new:
            document.refuse(span, f"The slug `{slug}` is taken by line {first.line}. {advice}")
        return text, slug
