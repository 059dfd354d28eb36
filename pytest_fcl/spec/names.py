"""The names that a spec declares, which must also work in FCL and in the AM's Python."""

import keyword
import re
import unicodedata

from pytest_fcl.errors import Span
from pytest_fcl.logic.language.scope import BUILT_IN_NAMES
from pytest_fcl.logic.language.temporal import WORDS
from pytest_fcl.spec.document import Document

_FCL_OPERATORS = "and or not implies within in subset union intersect forall exists until since"
_FCL_WORDS = {*BUILT_IN_NAMES, *WORDS, *_FCL_OPERATORS.split()}


def plural(noun: str) -> str:
    if re.search(r"[^aeiouAEIOU]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("s", "x", "z", "ch", "sh")) else f"{noun}s"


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
