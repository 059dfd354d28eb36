"""`pytest-fcl lint`"""

from argparse import Namespace
from pathlib import Path

from pytest_fcl.adaptation.lookup import find_simulator
from pytest_fcl.adaptation.protocol import Simulator
from pytest_fcl.cli.arguments import Exit
from pytest_fcl.errors import Mistake, SimulatorError, SpecError, printable
from pytest_fcl.spec.explanation import reading
from pytest_fcl.spec.lint import architecture_warnings, spec_warnings
from pytest_fcl.spec.load import draft_spec, is_architecture, load_architecture
from pytest_fcl.spec.lookup import choose_spec, shown
from pytest_fcl.spec.model import LikelyMistake, Spec


def run(options: Namespace) -> Exit:
    path = choose_spec(options.spec)
    try:
        if is_architecture(path):
            found: list[Mistake] = [*architecture_warnings(load_architecture(path))]
        else:
            found = _lint_spec(path, options)
    except SpecError as error:
        found = [*error.mistakes]

    found = sorted(dict.fromkeys(found), key=lambda one: (one.span.source.name, one.span.start))
    for mistake in found:
        print(mistake)
    warnings = sum(isinstance(one, LikelyMistake) for one in found)
    mistakes = len(found) - warnings
    print(
        printable(f"{shown(path)}: {_count(mistakes, 'mistake')}, {_count(warnings, 'warning')}.")
    )
    if mistakes:
        return Exit.MISTAKES
    return Exit.WARNINGS if warnings and options.strict else Exit.DONE


def _lint_spec(path: Path, options: Namespace) -> list[Mistake]:
    if options.trace:
        from pytest_fcl.logic.trace.trace import Trace

        spec, found = draft_spec(path, Trace.read(options.trace).schema)
        if spec.architecture and not found:
            Trace.read(options.trace, spec.schema)
    else:
        spec, found = draft_spec(path)

    # An architecture with mistakes has gaps, and these would be reported too.
    if spec.architecture and all(one.span.source.name == shown(path) for one in found):
        found += architecture_warnings(spec.architecture)
    if not options.trace:
        found += _simulator_mistakes(spec)
    if options.explain:
        for constraint in spec.constraints:
            print(printable(reading(constraint)), end="\n\n")
    return [*found, *spec_warnings(spec)]


def _simulator_mistakes(spec: Spec) -> tuple[Mistake, ...]:
    if not (reference := spec.architecture and spec.architecture.simulator):
        problem = 'The architecture has no `simulator "..."`, so this state cannot be simulated.'
        return tuple(LikelyMistake(state.span, problem) for state in spec.states[:1])
    try:
        find_simulator(spec, _ask_pytest)
    except SpecError as error:
        return error.mistakes
    except SimulatorError as error:
        return (Mistake(reference.span, str(error)),)
    return ()


def _ask_pytest(name: str) -> Simulator | None:
    """Start pytest only as far as it takes to load the plugins and this folder's `conftest.py`."""
    import pytest

    answers: list[Simulator | None] = []

    class Question:
        @pytest.hookimpl(tryfirst=True)
        def pytest_cmdline_main(self, config: pytest.Config) -> int:
            answers.append(config.hook.pytest_fcl_simulator(name=name))
            return 0

    pytest.main(["-p", "fcl", "--capture=no"], plugins=[Question()])
    return answers[0] if answers else None


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"
