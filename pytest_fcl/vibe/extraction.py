"""Taking the AM out of a reply."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(r"(?P<indent>[ \t]*)(?P<fence>`{3,}+|~{3,}+)(?P<language>[^`]*)")
_PROSE_BEFORE_FENCE = re.compile(r"^[^`]+(?=```python\s*$)")
_END_OF_THOUGHT = re.compile(r"</think(?:ing)?>")
_START_OF_THOUGHT = re.compile(r"\s*<think(?:ing)?>")
_STARTS_AS_CODE = re.compile(r"\s*(import \w|from [\w.]+ import |class \w+[(:]|#|\"\"\")")


class _Block(NamedTuple):
    language: str
    code: str
    closed: bool


def without_thoughts(reply: str) -> str:
    """Some servers drop the opening tag, and a reply that is cut off lacks the closing one."""
    answer = _END_OF_THOUGHT.split(reply, maxsplit=1)[-1]
    return "" if _START_OF_THOUGHT.match(answer) else answer


def extract_am(reply: str, class_name: str, cut_off: bool = False) -> str | None:
    """The last block that defines the class; failing that, the likeliest code."""
    answer = without_thoughts(reply)
    blocks = list(_blocks(answer))
    if not blocks and _STARTS_AS_CODE.match(answer) and _defines(answer, r"\w+"):
        blocks = [_Block("", answer, closed=False)]
    whole = [block for block in blocks if block.closed or not cut_off]
    candidates = [block.code for block in whole if _defines(block.code, re.escape(class_name))]
    if candidates:
        # A reply may end by showing a part again. The whole file is the one with the imports.
        files = [code for code in candidates if re.search(r"^(from|import) ", code, re.MULTILINE)]
        return (files or candidates)[-1].strip("\n") + "\n"
    python = [block.code for block in whole if block.language in ("python", "python3", "py")]
    others = python or [block.code for block in whole if _defines(block.code, r"\w+")]
    longest = max(others, key=len, default="")
    return longest.strip("\n") + "\n" if longest.strip() and not cut_off else None


def _defines(code: str, name: str) -> bool:
    return bool(re.search(rf"^[ \t]*class[ \t]+{name}[ \t]*[(:]", code, re.MULTILINE))


def _blocks(text: str) -> Iterator[_Block]:
    lines = iter(text.split("\n"))
    for line in lines:
        if opening := _FENCE.fullmatch(line) or _FENCE.fullmatch(_PROSE_BEFORE_FENCE.sub("", line)):
            yield _read_block(opening, lines)


def _read_block(opening: re.Match[str], lines: Iterator[str]) -> _Block:
    body, closed = [], False
    for line in lines:
        fence = _FENCE.fullmatch(line)
        # A fence that is indented deeper stands in a docstring.
        if (
            fence
            and fence["fence"].startswith(opening["fence"])
            and len(fence["indent"]) < len(opening["indent"]) + 4
        ):
            closed = True
            break
        body.append(line)
    return _Block(opening["language"].strip().lower(), textwrap.dedent("\n".join(body)), closed)
