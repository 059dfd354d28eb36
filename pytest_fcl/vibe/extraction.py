"""Taking the AM out of a reply."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt

_THOUGHT = r"(?:think|thinking|thought|reasoning)[>\]]"
# A reply that is cut off lacks the closing tag, and some servers drop the opening one.
_LEADING_THOUGHT = re.compile(rf"(?is)\s*[<\[]{_THOUGHT}.*?(?:[<\[]/{_THOUGHT}|\Z)")
_END_OF_THOUGHT = re.compile(r"(?m)^</think(?:ing)?>|</think(?:ing)?>[ \t]*$")
_FENCE = re.compile(r"```|~~~|^``$")
_PYTHON = ("python", "python3", "py")
_TRIES = 40
"""Bounds the parses spent on one block, which a reply full of fences would make endless."""


class _Block(NamedTuple):
    code: str
    is_python: bool
    """It is labelled so, or it has a class."""
    is_closed: bool


def without_thoughts(reply: str) -> str:
    start = 0
    while thought := _LEADING_THOUGHT.match(reply, start):
        start = thought.end()
    if start or "<think" in reply:
        return reply[start:]
    return _END_OF_THOUGHT.split(reply, maxsplit=1)[-1]


def extract_am(reply: str, class_name: str, cut_off: bool = False) -> str | None:
    """The last block that defines the class; failing that, the likeliest code."""
    lines = without_thoughts(reply).split("\n")
    blocks = [block for block in _fenced(lines) if block.is_closed or not cut_off]
    candidates = [block for block in blocks if _has_class(block.code, class_name)]
    if candidates:
        # A reply may end by showing a part again. The whole file is the one with the imports.
        files = [one for one in candidates if any(map(_is_import, one.code.split("\n")))]
        code, _, is_closed = (files or candidates)[-1]
        if not (is_closed or _parses(code)):
            code = _unfenced(code.split("\n"), class_name)
    elif cut_off:
        return None
    else:
        others = [block.code for block in blocks if block.is_python]
        code = _unfenced(lines, class_name) or max(others, key=len, default="")
    if not code.strip():
        return None
    return code.strip("\n") + "\n"


def _fenced(lines: list[str]) -> Iterator[_Block]:
    """Markdown says where blocks are. Where a reply bends its rules, the rest is read anew."""
    markdown = MarkdownIt("commonmark").disable(["html_block", "code", "inline"])
    for _ in range(_TRIES):
        for token in markdown.parse("\n".join(lines)):
            start, end = token.map or (0, 0)
            if token.type == "inline":
                rest = _from_fence_in_prose(lines, start, end)
                if rest:
                    lines = rest
                    break
            if token.type != "fence":
                continue
            language, _, after_language = token.info.strip().partition(" ")
            code = textwrap.dedent(token.content)
            if _is_import(after_language):
                code = f"{after_language}\n{code}"
            if language in ("markdown", "md"):  # The whole reply is wrapped in a block.
                lines = lines[start + 1 :]
                break
            is_python = language.lower() in _PYTHON or _has_class(code)
            is_broken = is_python and not _parses(code)
            mended = _mend(lines[start + 1 :]) if is_broken else None
            if mended:
                code, length = mended
                yield _Block(code, is_python, is_closed=True)
                lines = lines[start + 1 + length :]
                break
            has_closing_fence = end - start - 1 > len(token.content.splitlines())
            yield _Block(code, is_python, has_closing_fence)
        else:
            return


def _from_fence_in_prose(lines: list[str], start: int, end: int) -> list[str]:
    """The lines from a fence that ends a line of this paragraph, if there is one."""
    for index in range(start, end):
        _, fence, language = lines[index].rstrip().partition("```")
        if language in _PYTHON:
            return [fence + language, *lines[index + 1 :]]
    return []


def _mend(lines: list[str]) -> tuple[str, int] | None:
    """The code up to the first fence at which it is whole, and how many lines that takes.

    A fence may stand in a docstring, or share its line with code or prose.
    """
    fences = [index for index, line in enumerate(lines) if _FENCE.search(line)]
    for index in fences[:_TRIES]:
        last = _FENCE.split(lines[index])[0]
        code = textwrap.dedent("\n".join([*lines[:index], last]))
        if _parses(code):
            return code, index + 1
    return None


def _unfenced(lines: list[str], class_name: str) -> str:
    """The longest stretch of Python around the class, between the prose."""
    classes = [index for index, line in enumerate(lines) if _has_class(line, class_name)]
    if not classes:
        return ""
    # One that is indented further than another stands in a docstring.
    anchor = min(reversed(classes), key=lambda index: lines[index].index("class"))
    indentation = lines[anchor].partition("class")[0]
    lines = [line.removeprefix(indentation) for line in lines]
    margins = [index for index, line in enumerate(lines) if line[:1].strip()]
    starts = [index for index in margins if index <= anchor and _starts_code(lines[index])]
    ends = [index for index in [*margins, len(lines)] if index > anchor][:_TRIES]
    for start in starts[:_TRIES]:
        if _parses("\n".join(lines[start:anchor])) or start == starts[-1]:
            stretches = ("\n".join(lines[start:end]) for end in reversed(ends))
            # Code with a syntax error is still the AM, and verifying it tells the model where.
            return next(filter(_ends_as_code, stretches), "\n".join(lines[start:]))
    return ""


def _starts_code(line: str) -> bool:
    return _is_import(line) or line.startswith(("class ", "def ", "@", '"""', "#")) or " = " in line


def _ends_as_code(code: str) -> bool:
    """A last line of prose, such as `Enjoy` or `Note: untested`, would parse too."""
    last_line = code.rstrip().rpartition("\n")[2]
    return _parses(code) and not re.fullmatch(r"\w+(: \w+)?", last_line)


def _is_import(line: str) -> bool:
    return line.startswith(("import ", "from "))


def _has_class(code: str, name: str = "") -> bool:
    """By its text, since the code may have a syntax error."""
    pattern = re.escape(name) or r"\w+"
    return bool(re.search(rf"^[ \t]*class[ \t]+{pattern}[ \t]*[(:]", code, re.MULTILINE))


def _parses(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
