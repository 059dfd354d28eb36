"""An experiment's pictures, after figures 2 to 4 of the paper."""

import io
from collections import Counter
from collections.abc import Callable
from typing import TypeAlias

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from pytest_fcl.errors import printable
from pytest_fcl.vibe.experiment.evaluation import Outcome, by_variant

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_MOST_TICKS = 12

_Series: TypeAlias = list[tuple[str, list[Outcome]]]
"""A colour and its loops, for each prompt."""


def iterations_picture(outcomes: list[Outcome], iterations: int) -> bytes:
    def draw(axes: Axes, series: _Series) -> None:
        width = 0.8 / len(series)
        for index, (colour, group) in enumerate(series):
            counts = Counter(each.result.iterations if each.valid else never for each in group)
            offset = (index + 0.5) * width - 0.4
            axes.bar([x + offset for x in counts], list(counts.values()), width, color=colour)
        axes.set_xticks([*ticks, never], [*map(str, ticks), "never"])
        axes.set_xlim(0.3, never + 0.7)

    ticks = _ticks(iterations)
    never = iterations + 1.5 * ticks.step
    return _grid(outcomes, draw, "Iterations to a valid AM", "Loops")


def violations_picture(outcomes: list[Outcome], iterations: int) -> bytes:
    def draw(axes: Axes, series: _Series) -> None:
        for index, (colour, group) in enumerate(series):
            offset = (index + 0.5) / len(series) * 0.2 - 0.1  # or one prompt would hide another
            for outcome in group:
                counts = outcome.result.violations
                steps = [step + offset for step in range(1, len(counts) + 1)]
                axes.plot(steps, counts, color=colour, alpha=0.5, linewidth=1.2)
                end = "o" if outcome.valid else "x"
                axes.plot(steps[-1:], counts[-1:], end, color=colour, clip_on=False)
        axes.set_xticks(_ticks(iterations))
        axes.set_xlim(0.5, iterations + 0.5)
        axes.set_ylim(0, most + 0.5)

    most = max(max(outcome.result.violations, default=0) for outcome in outcomes) or 1
    across = "Iteration (a line is a loop; a dot ends a valid one)"
    return _grid(outcomes, draw, across, "Broken constraints")


def _grid(
    outcomes: list[Outcome], draw: Callable[[Axes, _Series], None], across: str, up: str
) -> bytes:
    """A row for each form of feedback, a column for each model and a colour for each prompt."""
    groups = by_variant(outcomes)
    models, forms, prompts = (list(dict.fromkeys(names)) for names in zip(*groups, strict=True))
    colours = {prompt: _COLOURS[index % len(_COLOURS)] for index, prompt in enumerate(prompts)}
    # A user's settings may ask for LaTeX. A `$` in a name is text.
    with style.context(["default", {"text.parse_math": False}]):
        size = (1.5 + 4.5 * len(models), 1.3 + 1.9 * len(forms))
        figure = Figure(figsize=size, layout="constrained")
        grid = figure.subplots(len(forms), len(models), sharex=True, sharey=True, squeeze=False)
        for form, row in zip(forms, grid, strict=True):
            for model, axes in zip(models, row, strict=True):
                draw(axes, [(colours[one], groups.get((model, form, one), [])) for one in prompts])
                axes.set_title(f"{_label(model)}, {form} feedback", fontsize=10)
                axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
                axes.spines[["top", "right"]].set_visible(False)
        figure.supxlabel(across, fontsize=11)
        figure.supylabel(up, fontsize=11)
        key = [Patch(color=colour, label=_label(prompt)) for prompt, colour in colours.items()]
        figure.legend(handles=key, loc="outside upper center", ncols=2, frameon=False)
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=130)
    return picture.getvalue()


def _ticks(iterations: int) -> range:
    return range(1, iterations + 1, 1 + iterations // _MOST_TICKS)


def _label(name: str) -> str:
    return printable(name if len(name) <= 40 else f"...{name[-37:]}")
