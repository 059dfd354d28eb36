"""The text of a failure, made from its data."""

import textwrap
from collections.abc import Collection

from pytest_fcl.errors import printable
from pytest_fcl.logic.language.values import spell
from pytest_fcl.report.model import Counterexample, Item

_PLACE_COLUMN = 60
_OUTPUT_LINES = 10
_OUTPUT_CHARACTERS = 1000


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(part: float) -> str:
    """Rounding never turns a near miss into none or all."""
    rounded = round(part * 100, 1)
    return f"{part * 100 if rounded in (0, 100) else rounded:.6g}%"


def figure(value: float | None) -> str:
    return "none" if value is None else f"{round(value, 3) if abs(value) >= 1 else value:.6g}"


def end_of(output: str) -> str:
    lines = output.rstrip().split("\n")[-_OUTPUT_LINES:]
    return printable("\n".join(lines)[-_OUTPUT_CHARACTERS:])


def failure_message(item: Item, drawn: Collection[str]) -> str:
    """`drawn` names the parameters that differ between the runs."""
    lines = [item.constraint]
    if item.formula:
        lines.append(f"  {item.formula:{_PLACE_COLUMN}}  {item.place}")
    for index, example in enumerate(item.violations):
        opening = "Also:" if index else _extent(item)
        lines += _tell(example, opening, drawn)
    first = item.violations[0]
    if others := [str(seed) for seed in item.failed_seeds if seed != first.seed]:
        more = ", ..." if item.failed_runs > len(item.failed_seeds) else "."
        lines.append(f"Other failing seeds: {', '.join(others)}{more}")
    if first.output:
        lines += ["The AM's last output:", textwrap.indent(first.output, "  | ", lambda _: True)]
    if item.reproduce:
        lines.append(f"Reproduce: {item.reproduce}")
    return printable("\n".join(lines))


def _extent(item: Item) -> str:
    first = item.violations[0]
    if first.code in ("share", "target"):
        return ""
    times = sum(example.count for example in item.violations)
    repeats = f", {times:,} times in all" if times > item.failed_runs else ""
    if first.seed is None:
        return f"Violated in {item.state}{repeats}:"
    return f"Violated in {item.failed_runs:,} of {count(item.runs, 'run')}{repeats}."


def _tell(example: Counterexample, opening: str, drawn: Collection[str]) -> list[str]:
    if not opening:
        return [example.story]
    if example.seed is not None:
        opening += f" {name_run(example, drawn)}:"
    return [opening, textwrap.indent(example.story, "  ")]


def name_run(example: Counterexample, drawn: Collection[str]) -> str:
    values = ", ".join(f"{name} {spell(example.parameters[name])}" for name in drawn)
    return f"Seed {example.seed}{f' ({values})' if values else ''}"
