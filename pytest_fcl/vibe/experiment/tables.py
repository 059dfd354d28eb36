"""An experiment's results as a CSV file and as a summary."""

import csv
import io
import re
from collections.abc import Sequence
from statistics import median

from pytest_fcl.errors import printable
from pytest_fcl.figures import figure, significant
from pytest_fcl.vibe.experiment.evaluation import Evaluation, Outcome, by_variant

_FORMULA_STARTS = ("=", "+", "-", "@")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&]|\b_|_\b")


def results_csv(outcomes: list[Outcome]) -> str:
    metrics = _metric_names([outcome.evaluation for outcome in outcomes])
    counts = ["iterations", "restarts", "input_tokens", "output_tokens", "seconds"]
    heads = ["model", "feedback", "prompt", "repeat", "valid", *counts, "pass_rate"]
    rows: list[list[object]] = [[*heads, *(f"mean_{name}" for name in metrics), "folder"]]
    for outcome in outcomes:
        evaluation = outcome.evaluation or Evaluation(pass_rate=0, metrics={})
        measures = [evaluation.pass_rate, *map(evaluation.metrics.get, metrics)]
        rows.append(
            [
                *outcome.variant,
                outcome.repeat,
                int(outcome.valid),
                *(getattr(outcome.result, name) for name in counts),
                *(None if value is None else significant(value, 6) for value in measures),
                outcome.folder,
            ]
        )
    text = io.StringIO()
    csv.writer(text).writerows([list(map(_cell, row)) for row in rows])
    return text.getvalue()


def summary(outcomes: list[Outcome], reference: Evaluation | None, planned: int) -> str:
    """Markdown that also reads well in a terminal."""
    metrics = _metric_names([reference, *(outcome.evaluation for outcome in outcomes)])
    rows = [["model", "feedback", "prompt", "valid", "iterations", "tokens", "pass rate", *metrics]]
    for variant, group in by_variant(outcomes).items():
        rows.append([*variant, *_medians(group, metrics)])
    if len(rows) > 2:
        rows.append(["all loops", "", "", *_medians(outcomes, metrics)])
    if reference:
        rows.append(["reference AM", *[""] * 5, *_quality([reference], metrics)])
    cells = [[_MARKDOWN.sub(r"\\\g<0>", _one_line(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    table = "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
    return (
        f"{len(outcomes)} of {planned} loops are finished. Figures are medians: tokens over all "
        "loops,\nthe rest over those that ended with a valid AM. Pass rate and metrics are from "
        f"fresh seeds.\n\n{table}\n"
    )


def _medians(group: list[Outcome], metrics: list[str]) -> list[str]:
    valid = [outcome for outcome in group if outcome.valid]
    return [
        f"{len(valid)} of {len(group)}",
        _median([outcome.result.iterations for outcome in valid]),
        _median([each.result.input_tokens + each.result.output_tokens for each in group]),
        *_quality([outcome.evaluation for outcome in valid if outcome.evaluation], metrics),
    ]


def _quality(evaluations: list[Evaluation], metrics: list[str]) -> list[str]:
    return [
        _median([evaluation.pass_rate for evaluation in evaluations]),
        *(
            _median([each.metrics[name] for each in evaluations if name in each.metrics])
            for name in metrics
        ),
    ]


def _median(values: Sequence[float]) -> str:
    return figure(median(values)) if values else "-"


def _metric_names(evaluations: list[Evaluation | None]) -> list[str]:
    return list(dict.fromkeys(name for each in evaluations if each for name in each.metrics))


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = _one_line(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())
