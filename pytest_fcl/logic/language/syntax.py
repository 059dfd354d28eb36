"""Parsing with lark, and syntax errors in a user's terms. The spec languages build on this."""

import os
import re
import sys
from functools import cache
from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from pytest_fcl.errors import Mistake, Source, Span, SpecError, nearest

Syntax = Tree[Token]

FCL_GRAMMAR = Path(__file__).with_name("fcl.lark")

_KEYWORD = re.compile(r"[a-z][a-z_-]+(?=\\[bs]|$)")
_WORD = re.compile(r"[^\W\d][\w-]*|\S")
_NOUNS = {"NAME": "a name", "NUMBER": "a number", "STRING": "a quoted text"}
_HABITS = {"&": "and", "&&": "and", "||": "or", "!": "not", "->": "implies", "<>": "!="}


@cache
def _parser(grammars: tuple[Path, ...], start: str) -> Lark:
    # Building the tables costs as much as 50 games, so they are kept with the bytecode.
    folder = grammars[-1].with_name("__pycache__")
    tables = folder / f"{start}.{sys.implementation.cache_tag}.tables"
    return Lark(
        "\n".join(grammar.read_text(encoding="utf-8") for grammar in grammars),
        start=start,
        parser="lalr",
        propagate_positions=True,
        cache=os.access(folder, os.W_OK) and str(tables),
    )


def parse(source: Source, start: str = "constraint_text", *grammars: Path) -> Syntax:
    """Parse by FCL's grammar and any that extend it."""
    parser = _parser((FCL_GRAMMAR, *grammars), start)
    try:
        return parser.parse(source.text)
    except UnexpectedCharacters as error:
        raise SpecError(_explain(parser, source, error.pos_in_stream or 0, error.allowed)) from None
    except UnexpectedToken as error:
        ended = error.token.type == "$END"
        position = len(source.text.rstrip()) if ended else span_of(source, error.token).start
        raise SpecError(_explain(parser, source, position, error.expected)) from None


def span_of(source: Source, part: Syntax | Token) -> Span:
    if isinstance(part, Token):
        end = part.end_pos or 0
        return Span(source, end - len(part.lstrip()), end)
    if part.meta.empty:
        return Span(source, 0, 0)
    return Span(source, part.meta.start_pos, part.meta.end_pos)


def unquote(token: str) -> str:
    return re.sub(r"""\\(["'\\])""", r"\1", token[1:-1])


def number(token: str) -> int | float:
    return int(token) if token.replace("_", "").isdigit() and len(token) < 19 else float(token)


def _explain(parser: Lark, source: Source, position: int, expected: set[str]) -> Mistake:
    rest = source.text[position : position + 200]
    found = match[0] if (match := _WORD.match(rest)) else ""
    span = Span(source, position, position + len(found))
    if found and found in "\"'“‘" and rest.partition("\n")[0].count(found) == 1:
        return Mistake(span, "This quote is never closed on its line.")
    if found == "\0":
        return Mistake(span, "This is not UTF-8 text. Save the file as UTF-8.")
    for symbol in (rest[:2], found, source.text[position - 1 : position + 1]):
        if symbol in _HABITS:
            return Mistake(span, f"`{symbol}` is not FCL. Did you mean `{_HABITS[symbol]}`?")

    keywords = _keywords(parser)
    allowed = {word for name, word in keywords.items() if name in expected}
    problem = f"Unexpected `{found}`." if found else "The text ends too early."
    close = nearest(found, allowed, 0.7) or nearest(found, keywords.values(), 0.8)
    if close and close != found:
        return Mistake(span, f"{problem} Did you mean `{close}`?")
    # A misspelt keyword reads as a name, so the error comes one word late.
    before = re.search(r"(\w+)(\([^()]*\))?\s+$", source.text[max(0, position - 200) : position])
    if before and (close := nearest(before[1], keywords.values(), 0.75)) and close != before[1]:
        start = position - len(before[0])
        span = Span(source, start, start + len(before[1]))
        return Mistake(span, f"Unexpected `{before[1]}`. Did you mean `{close}`?")
    return Mistake(span, f"{problem} Expected {_name_expected(parser, expected, allowed)}.")


def _keywords(parser: Lark) -> dict[str, str]:
    matches = {one.name: _KEYWORD.match(one.pattern.value) for one in parser.terminals}
    return {name: match[0] for name, match in matches.items() if match}


def _name_expected(parser: Lark, expected: set[str], keywords: set[str]) -> str:
    closers = sorted(
        f"`{terminal.pattern.value}`"
        for terminal in parser.terminals
        if terminal.name in expected and terminal.pattern.value in set("()]}|:,")
    )
    if "FUNCTION" in expected:
        return "a formula or a value"
    if "PLUS" in expected:
        return " or ".join([*closers, "an operator"])
    nouns = [noun for name, noun in _NOUNS.items() if name in expected]
    choices = [*closers, *nouns, *(f"`{word}`" for word in sorted(keywords))]
    return " or ".join(choices) or "an operator or the end"
