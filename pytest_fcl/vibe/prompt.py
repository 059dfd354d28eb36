"""The prompt: the specification, told to a model."""

import ast
import traceback
from pathlib import Path

import jinja2
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from pytest_fcl import limits
from pytest_fcl.am.base_class import base_class_source
from pytest_fcl.errors import FclError, did_you_mean, printable
from pytest_fcl.files import read_text
from pytest_fcl.logic.language.formula import Signal
from pytest_fcl.spec.specification import (
    Constraint,
    PeriodicAssignment,
    ProjectModule,
    Spec,
    Target,
)

DEFAULT_TEMPLATE = Path(__file__).with_name("templates") / "prompt.md.jinja"

_LONGEST_CONSTANT = 200
_STATISTICS = {"mean": "the mean", "min": "the lowest value", "max": "the highest value"}


def render_prompt(
    spec: Spec,
    requirements: bool = True,
    template: Path | None = None,
    timeout: float = limits.AM_CALL_SECONDS,
) -> str:
    """`template` is a Jinja file in place of ours. `timeout` is the AM's time for one call."""
    architecture = spec.architecture
    if architecture is None:
        raise FclError(f"{spec.path} has no architecture, and a prompt is made from one.")
    path = template or DEFAULT_TEMPLATE
    environment = ImmutableSandboxedEnvironment(
        loader=jinja2.DictLoader({"default": read_text(DEFAULT_TEMPLATE)}),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["visible_condition"] = _visible_condition
    environment.filters["outline"] = _outline
    # Spaces after a tag would leave its line in the prompt.
    source = "\n".join(line.rstrip() for line in read_text(path).split("\n"))
    binding = [_tell_constraint(each) for each in spec.constraints if not each.is_advice]
    stated = {
        "requirements": [*binding, *map(_tell_target, spec.targets)],
        "advice": [each.sentence for each in spec.constraints if each.is_advice],
        "goals": list(spec.goals),
        "metrics": _described_metrics(spec),
    }
    if not requirements:
        stated = {name: [] for name in stated}
    try:
        tree = environment.parse(source)
        _refuse_unknown_blocks(environment, tree)
        prompt = environment.from_string(tree).render(
            architecture=architecture,
            base_class=base_class_source(architecture).strip(),
            timeout=timeout,
            **stated,
        )
    except jinja2.TemplateNotFound as error:
        problem = f'There is no template `{error.name}`. Only "default" can be used.'
        raise FclError(printable(f"{path}:{_line_of(error)}: {problem}")) from None
    except Exception as error:  # a template's expressions can raise anything
        raise FclError(printable(f"{path}:{_line_of(error)}: {error}")) from None
    if not prompt.strip():
        raise FclError(f"{path} gives an empty prompt.")
    return prompt.strip() + "\n"


def _refuse_unknown_blocks(environment: jinja2.Environment, tree: nodes.Template) -> None:
    """Jinja silently drops a block that the extended template lacks."""
    if tree.find(nodes.Extends):
        known = environment.get_template("default").blocks
        for block in tree.body:
            if isinstance(block, nodes.Block) and block.name not in known:
                problem = f"There is no block `{block.name}`.{did_you_mean(block.name, known)}"
                raise jinja2.TemplateSyntaxError(problem, block.lineno)


def _tell_constraint(constraint: Constraint) -> str:
    shares = {"the cases that a run checks": constraint.formula.share, "runs": constraint.share}
    asked = [f"in at least {part * 100:.10g}% of {what}" for what, part in shares.items() if part]
    if not asked:
        return constraint.sentence
    return f"{constraint.sentence} (It must hold {', '.join(asked)}.)"


def _tell_target(target: Target) -> str:
    measure = f"{_STATISTICS[target.statistic]} of the metric `{target.metric}`"
    bound = f"{target.operator} {target.bound:.15g}"
    return f"{target.sentence} (Over the runs from each initial state, {measure} must be {bound}.)"


def _described_metrics(spec: Spec) -> list[tuple[str, str]]:
    """Those of the targets and the goal, with what the ADSL says of them."""
    assert spec.architecture
    named = {one.metric for one in spec.targets} | {one.metric for one in spec.goals[:1]}
    declared = spec.architecture.metrics.items()
    return [(name, text) for name, text in declared if text and name in named]


def _visible_condition(assignment: PeriodicAssignment) -> str | None:
    """Who is given to the method, unless saying so would name a hidden attribute."""
    if assignment.condition is None:
        return None
    read = {node.path for node in assignment.condition.walk() if isinstance(node, Signal)}
    hidden = {each.path for kind in assignment.types for each in kind.attributes if each.hidden}
    return None if read & hidden else assignment.condition.text


def _outline(module: ProjectModule) -> str:
    """Its public names with their signatures and docstrings, and none of its code."""
    tree = ast.parse(module.source)
    tree.body = _public_parts(tree)
    return ast.unparse(tree)


def _public_parts(owner: ast.Module | ast.ClassDef) -> list[ast.stmt]:
    kept = owner.body[:1] if ast.get_docstring(owner) else []
    for part in owner.body:
        match part:
            case ast.FunctionDef(name=name) if name == "__init__" or name[0] != "_":
                docstring = part.body[:1] if ast.get_docstring(part) else []
                part.body = docstring or [ast.Expr(ast.Constant(...))]
            case ast.ClassDef(name=name) if name[0] != "_":
                part.body = _public_parts(part) or [ast.Pass()]
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)) if name[0] != "_":
                if part.value and len(ast.unparse(part.value)) > _LONGEST_CONSTANT:
                    part.value = ast.Constant(...)
            case _:
                continue
        kept.append(part)
    return kept


def _line_of(error: Exception) -> int:
    if isinstance(error, jinja2.TemplateSyntaxError):
        return error.lineno
    frames = traceback.extract_tb(error.__traceback__)
    return next((frame.lineno or 1 for frame in frames if frame.filename == "<template>"), 1)
