"""The text of a failure, made from its data."""

import textwrap
from collections.abc import Collection

from pytest_fcl.errors import printable
from pytest_fcl.figures import count, significant
from pytest_fcl.logic.language.values import spell
from pytest_fcl.report.model import Counterexample, Item

_PLACE_COLUMN = 60
_QUOTES = 6
_OUTPUT_LINES = 10
_OUTPUT_CHARACTERS = 1000


def end_of(output: str) -> str:
    lines = output.rstrip().split("\n")[-_OUTPUT_LINES:]
    return printable("\n".join(lines)[-_OUTPUT_CHARACTERS:])


def tell_quotes(
    example: Counterexample, am_name: str, lines: Collection[int] | None = None
) -> list[str]:
    """The quotes of these `lines`, or else the most telling few, in the order of the file."""
    if lines is None:
        lines = [quote.line for quote in example.quotes[:_QUOTES]]
    told = []
    for quote in sorted(example.quotes, key=lambda quote: quote.line):
        if quote.line in lines:
            note = f"  <- {quote.note}" if quote.note else ""
            told.append(printable(f"  {am_name}:{quote.line}: {quote.code}{note}"))
    return [f"What decided {example.quoted_for}:", *told] if told else []


def failure_message(item: Item, swept: Collection[str]) -> str:
    """`swept` names the parameters that differ between the runs."""
    lines = [item.constraint]
    if item.formula:
        lines.append(f"  {item.formula:{_PLACE_COLUMN}}  {item.place}")
        lines += [f"  {line}" for line in tell_definitions(item)]
    for index, example in enumerate(item.violations):
        opening = "Also:" if index else _extent(item)
        lines += _tell(example, opening, swept)
    first = item.violations[0]
    lines += [f"    {line}" for line in tell_table(first)]
    other_seeds = [str(seed) for seed in item.failed_seeds if seed != first.seed]
    other_runs = other_seeds or item.failed_files[1:]
    if other_runs:
        noun = "seeds" if other_seeds else "files"
        is_complete = item.failed_runs <= len(item.failed_seeds or item.failed_files)
        ending = "." if is_complete else ", ..."
        lines.append(f"Other failing {noun}: {', '.join(other_runs)}{ending}")
    if first.output:
        lines += ["The AM's last output:", textwrap.indent(first.output, "  | ", lambda _: True)]
    if first.searched_runs is not None:
        lines.append(f'To keep this case, add to its initial state: case "{first.case}"')
    if item.reproduce:
        lines.append(f"Reproduce: {item.reproduce}")
    return printable("\n".join(lines))


def tell_definitions(item: Item) -> list[str]:
    return [f"where {name} = {text}" for name, text in item.definitions.items()]


def tell_table(example: Counterexample) -> list[str]:
    """The lines of the example's table, and below them the births and removals."""
    widths = [max(map(len, column)) for column in zip(*example.table, strict=True)]
    lines = []
    for heading, *cells in example.table:
        padded = map(str.rjust, cells, widths[1:])
        lines.append("  ".join([heading.ljust(widths[0]), *padded]))
    return lines + example.events


def _extent(item: Item) -> str:
    first = item.violations[0]
    if first.code in ("share", "target"):
        return ""
    if first.searched_runs is not None:
        return f"Found by the search, within {count(first.searched_runs, 'run')}{_rarity(first)}."
    times = sum(example.count for example in item.violations)
    repeats = f", {times:,} times in all" if times > item.failed_runs else ""
    if first.case is None and item.runs == 1:
        return f"Violated in {item.state}{repeats}:"
    return f"Violated in {item.failed_runs:,} of {count(item.runs, 'run')}{repeats}."


def _rarity(example: Counterexample) -> str:
    if not example.rarity:
        return ""
    one_in = significant(1 / example.rarity, 1)
    return f"; roughly 1 run in {one_in:,.0f} fails so"


def _tell(example: Counterexample, opening: str, swept: Collection[str]) -> list[str]:
    if not opening:
        return [example.story]
    if not opening.endswith(":") or example.case is not None:
        opening += f" {name_run(example, swept)}:"
    return [opening, textwrap.indent(example.story, "  ")]


def name_run(example: Counterexample, swept: Collection[str]) -> str:
    values = ", ".join(f"{name} {spell(example.parameters[name])}" for name in swept)
    if example.file:
        return example.file
    name = f"Case {example.case}" if example.seed is None else f"Seed {example.seed}"
    return f"{name} ({values})" if values else name
