"""The names that a spec declares: what FCL and Python accept, and slugs for tests and files."""

import keyword
import re
import unicodedata
from base64 import b32encode
from hashlib import sha256

from pytest_fcl.errors import Span
from pytest_fcl.logic.language.scope import BUILT_IN_NAMES
from pytest_fcl.logic.language.syntax import Syntax
from pytest_fcl.logic.language.temporal import WORDS
from pytest_fcl.spec.document import Document, parts, prose, subtrees

_FCL_OPERATORS = "and or not implies within in subset union intersect forall exists until since"
_FCL_WORDS = {*BUILT_IN_NAMES, *WORDS, *_FCL_OPERATORS.split()}
_LONGEST = 40
_DIGEST = 6
_SLUG = re.compile(r"[a-z0-9_]+(-[a-z0-9_]+)*")
_ACCENTS_AND_APOSTROPHES = re.compile("[\u0300-\u036f'’]")
_WORD_OR_SYMBOL = re.compile(r"""[a-z0-9]+|[^\s.,;:!?"“”„‘()/%_–—-]""")


def plural(noun: str) -> str:
    if re.search(r"[^aeiouAEIOU]y$", noun):
        return f"{noun[:-1]}ies"
    if noun.endswith(("s", "x", "z", "ch", "sh")):
        return f"{noun}es"
    return f"{noun}s"


def check_python_name(document: Document, name: str, span: Span) -> None:
    if keyword.iskeyword(name):
        document.refuse(span, f"`{name}` is a keyword of Python. Choose another name.")
    elif not name.isidentifier() or unicodedata.normalize("NFKC", name) != name:
        document.refuse(span, f"`{name}` is not usable as a name in Python. Choose another name.")


def check_public_name(document: Document, name: str, span: Span) -> None:
    """A name that the AM reads or defines on an object."""
    if name.startswith("_"):
        document.refuse(span, f"`{name}` would be private in Python. Drop the leading `_`.")
    else:
        check_python_name(document, name, span)


def check_fcl_name(document: Document, name: str, span: Span) -> None:
    if name in _FCL_WORDS:
        document.refuse(span, f"`{name}` is a word of FCL. Choose another name.")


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
        is_new = document.declare(self._texts, text, span, "This text")

        slug = slug_of(text, str(tree.data))
        for (given,) in map(parts, subtrees(tree, "slug")):
            slug, span = str(given), document.span(given)
            if not _SLUG.fullmatch(slug) or len(slug) > _LONGEST:
                rule = f"A slug is up to {_LONGEST} of a-z, 0-9 and `_`, with `-` between words."
                document.refuse(span, f"{rule} Did you mean `{slug_of(slug, str(tree.data))}`?")

        advice = "Give another with `as some-slug` after the text."
        first = self._slugs.setdefault(slug, span)
        if slug in self._reserved:
            document.refuse(span, f"The slug `{slug}` belongs to a generic constraint. {advice}")
        elif first is not span and is_new:
            document.refuse(span, f"The slug `{slug}` is taken by line {first.line}. {advice}")
        return text, slug
