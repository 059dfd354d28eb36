"""An experiment's file, and the loops that it asks for."""

import hashlib
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, replace

from pytest_fcl import limits
from pytest_fcl.errors import FclError
from pytest_fcl.vibe import defaults
from pytest_fcl.vibe.settings import (
    Budget,
    Count,
    FeedbackForm,
    Model,
    Rules,
    Seconds,
    override_model,
)

_SOME = Meta(min_length=1)


class LabelledModel(Model, frozen=True, kw_only=True, forbid_unknown_fields=True):
    label: str = ""
    """For the results, where the name does not tell two models apart."""


class PromptVariant(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    requirements: bool = True
    template: str | None = None


class Plan(Struct, kw_only=True, forbid_unknown_fields=True):
    spec: str
    models: Annotated[list[str | LabelledModel], _SOME]
    feedback: Annotated[list[FeedbackForm], _SOME] = field(default_factory=lambda: ["full"])
    prompts: Annotated[list[PromptVariant], _SOME] = field(
        default_factory=lambda: [PromptVariant("with requirements")]
    )
    repeats: Annotated[int, Meta(ge=1, le=limits.EXPERIMENT_REPEATS)] = 1
    iterations: Count = defaults.ITERATIONS
    token_budget: Count = defaults.TOKEN_BUDGET
    runs: Count | None = None
    timeout: Seconds = limits.AM_CALL_SECONDS
    confirm_runs: Annotated[int, Meta(ge=0)] = defaults.CONFIRM_RUNS
    search: Annotated[int, Meta(ge=0)] = defaults.SEARCH_RUNS
    restart: bool = True
    evaluation_runs: Count = defaults.CONFIRM_RUNS
    reference: str | None = None
    parallel: Count = defaults.PARALLEL_LOOPS

    def __post_init__(self) -> None:
        _require_distinct("model", [_labelled(model).label for model in self.models])
        _require_distinct("feedback form", self.feedback)
        _require_distinct("prompt", [prompt.name for prompt in self.prompts])

    @property
    def budget(self) -> Budget:
        return Budget(
            iterations=self.iterations, token_budget=self.token_budget, search=self.search
        )


@dataclass(frozen=True)
class Trial:
    """One loop of an experiment."""

    label: str
    model: Model
    prompt: str
    rules: Rules
    repeat: int

    @property
    def folder_name(self) -> str:
        variant = f"{self.label}\0{self.rules.feedback}\0{self.prompt}"
        readable = re.sub(r"[^a-z0-9.]+", "-", variant.lower()).strip("-.")[:80]
        return f"{readable}-{hashlib.sha256(variant.encode()).hexdigest()[:6]}-{self.repeat:02}"


def beside(file: Path, name: str) -> str:
    """A path that an experiment's file gives, from the working folder."""
    return os.path.relpath(file.parent / name)


def list_trials(plan: Plan, file: Path, options: Mapping[str, Any]) -> list[Trial]:
    """Repeat by repeat, so that an experiment which is stopped has covered all variants alike."""
    common = Rules(
        runs=plan.runs, timeout=plan.timeout, confirm_runs=plan.confirm_runs, restart=plan.restart
    )
    variants = [
        (label, model, prompt.name, _rules(common, feedback, prompt, file))
        for (label, model), feedback, prompt in itertools.product(
            _models(plan, file, options).items(), plan.feedback, plan.prompts
        )
    ]
    return [
        Trial(*variant, repeat) for repeat in range(1, plan.repeats + 1) for variant in variants
    ]


def _rules(common: Rules, feedback: FeedbackForm, prompt: PromptVariant, file: Path) -> Rules:
    template = prompt.template and beside(file, prompt.template)
    return replace(common, feedback=feedback, requirements=prompt.requirements, template=template)


def _models(plan: Plan, file: Path, options: Mapping[str, Any]) -> dict[str, Model]:
    # Results must not bear the name of a model that was never asked.
    stands_in = bool(options.keys() & {"name", "llm_command", "replay"})
    models = {}
    entries = [override_model(Model(), options)] if stands_in else plan.models
    for entry in entries:
        labelled = _labelled(entry)
        model = Model(**{name: getattr(labelled, name) for name in Model.__struct_fields__})
        if model.replay and not stands_in:
            model = replace(model, replay=beside(file, model.replay))
        models[labelled.label] = override_model(model, options)
    if "api_key_env" in options and len({model.base_url for model in models.values()}) > 1:
        raise FclError("--api-key-env would send one key to several servers. Use `api_key_env`.")
    return models


def _labelled(entry: str | Model) -> LabelledModel:
    model = Model(name=entry) if isinstance(entry, str) else entry
    label = getattr(model, "label", "") or _usual_label(model)
    return LabelledModel(**{**asdict(model), "label": label})


def _usual_label(model: Model) -> str:
    if model.replay:
        return "recording"
    if model.name:
        return model.name
    return "command" if model.llm_command else defaults.MODEL


def _require_distinct(what: str, names: Sequence[str]) -> None:
    for index, name in enumerate(names):
        if name in names[:index]:
            hint = " Give each a `label`" if what == "model" else " Give it once"
            raise ValueError(f"The {what} `{name}` is given twice.{hint}")
