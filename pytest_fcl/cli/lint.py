"""`pytest-fcl lint`"""

from argparse import Namespace
from pathlib import Path

from pytest_fcl.adaptation.simulator_lookup import find_simulator
from pytest_fcl.cli import Exit
from pytest_fcl.errors import Mistake, SimulatorError, SpecError, printable
from pytest_fcl.figures import count
from pytest_fcl.spec.explanation import explain_constraint
from pytest_fcl.spec.lint_checks import architecture_warnings, spec_warnings
from pytest_fcl.spec.load import draft_spec, is_architecture, load_architecture
from pytest_fcl.spec.lookup import add_pytest_paths, choose_spec, shown
from pytest_fcl.spec.specification import LikelyMistake, Spec


def run_lint(options: Namespace) -> Exit:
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
    print(printable(f"{shown(path)}: {_some(mistakes, 'mistake')}, {_some(warnings, 'warning')}."))
    if mistakes:
        return Exit.MISTAKES
    return Exit.WARNINGS if warnings and options.strict else Exit.DONE


def _some(number: int, noun: str) -> str:
    return count(number, noun) if number else f"no {noun}s"


def _lint_spec(path: Path, options: Namespace) -> list[Mistake]:
    if options.trace:
        from pytest_fcl.spec.recording import list_recordings, open_recording

        found = []
        for file in list_recordings([options.trace])[0]:
            spec, mistakes, *_ = open_recording(path, file)
            found += mistakes
    else:
        spec, found = draft_spec(path)

    # An architecture with mistakes has gaps, and these would be reported too.
    if spec.architecture and all(one.span.source.name == shown(path) for one in found):
        found += architecture_warnings(spec.architecture)
    if not options.trace:
        found += _simulator_mistakes(spec)
    if options.explain:
        for constraint in spec.constraints:
            print(printable(explain_constraint(constraint)), end="\n\n")
    return [*found, *spec_warnings(spec)]


def _simulator_mistakes(spec: Spec) -> tuple[Mistake, ...]:
    reference = spec.architecture and spec.architecture.simulator
    if not reference:
        problem = 'The architecture has no `simulator "..."`, so this state cannot be simulated.'
        return tuple(LikelyMistake(state.span, problem) for state in spec.states[:1])
    try:
        add_pytest_paths()
        find_simulator(spec)
    except SpecError as error:
        return error.mistakes
    except SimulatorError as error:
        return (Mistake(reference.span, str(error)),)
    return ()
