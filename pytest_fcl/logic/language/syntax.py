"""Parsing with lark, and syntax errors in a user's terms. The spec languages build on this."""

import os
import re
import sys
from functools import cache
from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from pytest_fcl.errors import Mistake, Source, Span, SpecError, misspelt

Syntax = Tree[Token]

FCL_GRAMMAR = Path(__file__).with_name("fcl.lark")

_KEYWORD = re.compile(r"[a-z][a-z_-]+(?=\\[bs]|$)")
_WORD = re.compile(r"\w[\w-]*|\S|")
_NOUNS = {"NAME": "a name", "NUMBER": "a number", "STRING": "a quoted text"}
_HABITS = {"&&": "and", "&": "and", "||": "or", "!": "not"}
_LATE_HABITS = {"->": "implies", "<>": "!="}
"""Their first character is FCL, so the error is at the second."""
_OTHER_LOGICS = {
    "xor": "not (p iff q)",
    "nand": "not (p and q)",
    "nor": "not (p or q)",
    "if": "condition implies p",
    "unless": "(p until q) or always p",
}
_TIME_WITH_UNIT = re.compile(
    r"(?i)(?<![\w.])[0-9.]+ ?(m|mins|minutes?|secs?|seconds?|hrs?|hours?|days?|[nuµ]s|millis\w*)$"
)
_BOUNDED = "always|never|eventually|historically|once|until|since|count"
_USAGES = {
    rf"\b({_BOUNDED})\s*(\[[^]]*|\(\s*[0-9.]+\w*)$": "eventually[0, 30s] p",
    r"\bwithin\s*(\([^()]*)?$": "within(1, 30s) p",
    r"\bcount\s*\[[^]]*]\s*$": "count[0, 30s](p)",
}
"""By the text before an error: an example of the form that was begun."""
_MOST_DIGITS = 300
"""Of a whole number. A longer one is read as a float."""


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
        if error.token.type == "$END":
            position = len(source.text.rstrip())
        else:
            position = span_of(source, error.token).start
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
    is_whole = token.replace("_", "").isdigit() and len(token) <= _MOST_DIGITS
    return int(token) if is_whole else float(token)


def _explain(parser: Lark, source: Source, position: int, expected: set[str]) -> Mistake:
    before = source.text[max(0, position - 200) : position]
    rest = source.text[position : position + 200]
    found = _WORD.findall(rest)[0]
    span = Span(source, position, position + len(found))
    keywords = _keywords(parser)
    habit = _habit(before, found, rest)
    if habit and found.lower() not in keywords.values():
        return Mistake(span, habit)

    allowed = {word for name, word in keywords.items() if name in expected}
    problem = f"Unexpected `{found}`." if found else "The text ends too early."
    close = misspelt(found, allowed) or misspelt(found, keywords.values())
    if close and close != found:
        return Mistake(span, f"{problem} Did you mean `{close}`?")
    # A misspelt keyword reads as a name, so the error comes one word late.
    earlier = re.search(r"(\w+)(\([^()]*\)|\[[^][]*\])?\s+$", before)
    if earlier and earlier[1] not in (*keywords.values(), *_OTHER_LOGICS):
        word, start = earlier[1], position - len(earlier[0])
        close = misspelt(word, keywords.values())
        if close:
            span = Span(source, start, start + len(word))
            return Mistake(span, f"Unexpected `{word}`. Did you mean `{close}`?")
    problem += f" Expected {_name_expected(parser, expected, allowed)}."
    for begun, example in _USAGES.items():
        if re.search(begun, before):
            problem += f" An example is `{example}`."
    return Mistake(span, problem)


def _habit(before: str, found: str, rest: str) -> str | None:
    """What to say of a slip that is recognised on sight. `rest` starts with the word `found`."""
    if found in tuple("\"'“‘`") and rest.partition("\n")[0].count(found) == 1:
        return "This quote is never closed on its line."
    if found == "\0":
        return "This is not UTF-8 text. Save the file as UTF-8."
    if found.lower() in _OTHER_LOGICS:
        return f"FCL has no `{found}`. Write `{_OTHER_LOGICS[found.lower()]}`."
    if _TIME_WITH_UNIT.search(before + found):
        return "The units of a duration are `ms`, `s`, `min`, `h` and `d`."
    for habits, text in ((_HABITS, rest), (_LATE_HABITS, before[-1:] + found)):
        for symbol, meant in habits.items():
            if text.startswith(symbol) and not text.startswith("!="):
                return f"`{symbol}` is not FCL. Did you mean `{meant}`?"
    return None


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
