"""One spec file: its declarations as parse trees, their literals, and the mistakes found so far."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from lark import Token, Tree

from pytest_fcl import limits
from pytest_fcl.errors import Mistake, Source, Span, SpecError
from pytest_fcl.files import read_text
from pytest_fcl.logic.language.formula import Scalar
from pytest_fcl.logic.language.syntax import Syntax, number, parse, span_of, unquote
from pytest_fcl.logic.language.terms import refusal
from pytest_fcl.spec.lookup import shown

_QUOTE = "[\"'“„”‘’]"
# How each declaration of a language begins. After a syntax error, reading resumes at the next.
_HEADS = {
    "adsl": r"""strategy\b\s*:?\s*["“](?:\\.|[^"”\\])*["”](?!\S)
        | (?:simulator|component|ensemble|beyond-control|periodically)\b
        | (?:metric|strategy|am_interface)\b""",
    "fcdsl": rf"""initial\s+state\b | constraint(?:\s*:?\s*{_QUOTE}|[^\S\n]+\w)
        | (?:architecture|target|advice)\s*{_QUOTE} | m(?:in|ax)imi[sz]e[^\S\n]+\w
        | log[^\S\n]*$""",
}
_UNQUOTED_SENTENCE = re.compile(r"\s*(?:constraint|initial\s+state)[^\S\n]+(\w[^\n#]*)")
_WORDS = {"true": True, "false": False, "none": None}
_NUMERAL = re.compile(r"\s*-?(0|[1-9][0-9]*)(\.[0-9]+)?\s*")


class Document:
    def __init__(self, path: Path, language: str) -> None:
        self.path = path.absolute()
        self.source = Source(shown(path), read_text(path))
        self.mistakes: list[Mistake] = []
        self.unread_words: set[str] = set()
        """The words of the declarations that have a syntax error. They may declare names."""
        self._language = language
        try:
            self.declarations = self._parse(self.source.text)
        except SpecError as error:
            self.declarations = list(self._parse_one_by_one())
            self.mistakes = self.mistakes or list(error.mistakes)
        self.is_whole = not self.mistakes

    def all(self, rule: str) -> list[Syntax]:
        return [tree for tree in self.declarations if tree.data == rule]

    def single(self, rule: str, keyword: str) -> Syntax | None:
        """The declaration of a kind that a file has at most once."""
        trees = self.all(rule)
        for tree in trees[1:]:
            self.refuse(tree, f"`{keyword}` is already given in line {self.span(trees[0]).line}.")
        return trees[0] if trees else None

    def span(self, part: Syntax | Token | Span) -> Span:
        return part if isinstance(part, Span) else span_of(self.source, part)

    def refuse(self, part: Syntax | Token | Span, message: str) -> None:
        self._keep(Mistake(self.span(part), message))

    def lacks(self, message: str) -> None:
        """Refuse the file for what it does not have, unless that may be in a part left unread."""
        if self.is_whole:
            end = len(self.source.text.rstrip())
            self.refuse(Span(self.source, end, end), message)

    def declare(self, taken: dict[str, Span], name: str, span: Span, what: str) -> bool:
        """Enter a name that must be unique. False if it was taken."""
        first = taken.setdefault(name, span)
        if first is not span:
            self.refuse(span, f"{what} is already declared in line {first.line}.")
        return first is span

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Note a block's mistakes, and go on after it."""
        try:
            yield
        except SpecError as error:
            for mistake in error.mistakes:
                self.note(mistake)

    def note(self, mistake: Mistake) -> None:
        """Keep a mistake, unless it is about a name that an unread part may declare."""
        name = re.fullmatch(r"(\w+)(\[.*\])?", mistake.span.text)
        if not (name and name[1] in self.unread_words):
            self._keep(mistake)

    def _keep(self, mistake: Mistake) -> None:
        if len(self.mistakes) == limits.SPEC_MISTAKES:
            stop = f"Stopped here, at the limit of {limits.SPEC_MISTAKES:,} mistakes."
            raise SpecError(*dict.fromkeys(self.mistakes), Mistake(mistake.span, stop))
        self.mistakes.append(mistake)

    def _parse(self, text: str) -> list[Syntax]:
        grammar = Path(__file__).with_name(f"{self._language}.lark")
        return parts(parse(replace(self.source, text=text), self._language, grammar))

    def _parse_one_by_one(self) -> Iterator[Syntax]:
        """Parse each declaration alone, so that a syntax error in one does not hide the others."""
        text = self.source.text
        heads = re.finditer(rf"(?imx) ^[^\S\n]* (?:{_HEADS[self._language]})", text)
        for start, end in pairwise([0, *(head.start() for head in heads), len(text)]):
            try:
                yield from (_shifted(tree, start) for tree in self._parse(text[start:end]))
            except SpecError as error:
                span, message = error.mistakes[0].span, error.mistakes[0].message
                first, last = span.start, span.end
                unquoted = _UNQUOTED_SENTENCE.match(text[start:end])
                if unquoted:
                    first, last = unquoted.span(1)
                    message = "Put this text in quotes."
                self._keep(Mistake(Span(self.source, start + first, start + last), message))
                self.unread_words.update(re.findall(r"\w+", text[start:end]))


def _shifted(tree: Syntax, offset: int) -> Syntax:
    for subtree in tree.iter_subtrees():
        subtree.meta.start_pos += offset
        subtree.meta.end_pos += offset
        for token in subtree.children:
            if isinstance(token, Token):
                token.end_pos = (token.end_pos or 0) + offset
    return tree


def parts(tree: Syntax) -> list[Any]:
    """A tree's children. The grammar, and not the type checker, knows what each one is."""
    return tree.children


def subtrees(tree: Syntax, rule: str) -> list[Syntax]:
    return [child for child in tree.children if isinstance(child, Tree) and child.data == rule]


def dotted(path: Syntax) -> str:
    return "".join(parts(path))


def prose(token: str) -> str:
    """Quoted text that is meant for a reader, with its spacing made plain."""
    return "\n".join(" ".join(line.split()) for line in unquote(token).strip().split("\n"))


def file_name(token: str) -> str:
    """A quoted file name. It has the same bytes on disk as in the spec, whatever the locale."""
    return os.fsdecode(unquote(token).encode())


def prose_in(tree: Syntax) -> str | None:
    """The quoted text of a declaration that may have one."""
    tokens = (child for child in tree.children if isinstance(child, Token))
    return next((prose(token) for token in tokens if token.type in ("STRING", "LINES")), None)


def read_scalar(document: Document, tree: Syntax) -> Scalar:
    *minus, token = parts(tree)
    span = document.span(tree)
    if token.type == "STRING":
        return unquote(token)
    if token.type == "NAME":
        if token in _WORDS:
            return _WORDS[token]
        meant = token.lower()
        if meant not in _WORDS:
            meant = f'"{token}"'
        raise refusal(span, f"`{token}` is not a value. Did you mean `{meant}`?")
    if re.match(r"0[0-9]", token):
        problem = f"`{token}` starts with a zero. Write a number without it, and 1,000 as `1000`."
        raise refusal(span, problem)
    value = number(token)
    if math.isinf(value) or (isinstance(value, int) and value >= 10**18):
        raise refusal(span, "This number is too large.")
    return -value if minus else value


def read_setting(document: Document, tree: Syntax) -> Scalar:
    """A value with no declared type. A number in quotes is refused, as nothing else catches it."""
    value = read_scalar(document, tree)
    if isinstance(value, str) and _NUMERAL.fullmatch(value):
        problem = f"This is a number given as a string. Did you mean `{value.strip()}`?"
        raise refusal(document.span(tree), problem)
    return value


def read_number(document: Document, tree: Syntax) -> int | float:
    span = document.span(tree)
    value = read_setting(document, tree) if tree.data == "scalar" else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise refusal(span, "A number is needed here.")
    return value
