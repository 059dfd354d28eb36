"""FCDSL's `initial state` declarations."""

from collections.abc import Iterator

from pytest_fcl import limits
from pytest_fcl.errors import FclError, Span, nearest
from pytest_fcl.logic.language.formula import Scalar
from pytest_fcl.logic.language.syntax import Syntax, unquote
from pytest_fcl.logic.language.terms import refusal
from pytest_fcl.spec.case_names import CaseName, read_case_name
from pytest_fcl.spec.document import Document, parts, read_number, read_setting, subtrees
from pytest_fcl.spec.naming import Titles, check_python_name
from pytest_fcl.spec.specification import InitialState, Parameter, Range

_SETTINGS = ("random_seed", "runs")


def read_states(document: Document) -> Iterator[InitialState]:
    """The states that have no mistake. The mistakes of the others are left in the document."""
    titles = Titles(document)
    for tree in document.all("state"):
        earlier = len(document.mistakes)
        state = _read_state(document, tree, titles)
        if len(document.mistakes) == earlier:
            yield state


def _read_state(document: Document, tree: Syntax, titles: Titles) -> InitialState:
    name, slug = titles.read(tree)
    seed, runs, parameters = 0, None, []
    given: dict[str, Span] = {}
    for key, value in map(parts, subtrees(tree, "parameter")):
        span = document.span(key)
        document.declare(given, str(key), span, f"`{key}`")
        with document.collecting():
            if key == "random_seed":
                seed = _whole_number(document, value, key, least=0)
            elif key == "runs":
                runs = _whole_number(document, value, key, least=1)
                if runs > limits.STATE_RUNS:
                    document.refuse(value, f"This is past the limit of {limits.STATE_RUNS:,} runs.")
            else:
                check_python_name(document, key, span)
                parameters.append(Parameter(str(key), _read_value(document, value), span))
    _check_for_misspelt_settings(document, given)
    cases = tuple(_read_cases(document, tree))
    title = document.span(parts(tree)[0])
    return InitialState(name, slug, seed, runs, tuple(parameters), title, cases)


def _read_cases(document: Document, state: Syntax) -> Iterator[CaseName]:
    for (token,) in map(parts, subtrees(state, "case")):
        try:
            yield read_case_name(unquote(token) if token.type == "STRING" else token)
        except FclError as error:
            document.refuse(token, str(error))


def _whole_number(document: Document, tree: Syntax, key: str, least: int) -> int:
    value = read_number(document, tree)
    if not isinstance(value, int) or value < least:
        raise refusal(document.span(tree), f"`{key}` must be a whole number, {least} or more.")
    return value


def _read_value(document: Document, tree: Syntax) -> Scalar | Range | tuple[Scalar, ...]:
    if tree.data == "scalar":
        return read_setting(document, tree)
    if tree.data == "choices":
        return tuple(read_setting(document, choice) for choice in parts(tree))
    low, high = (read_number(document, end) for end in parts(tree))
    if low > high:
        raise refusal(document.span(tree), f"This range is empty. Did you mean `{high}..{low}`?")
    return Range(low, high)


def _check_for_misspelt_settings(document: Document, given: dict[str, Span]) -> None:
    """A simulator that takes `**parameters` would accept them, and the default would apply."""
    unset = [setting for setting in _SETTINGS if setting not in given]
    for key, span in given.items():
        typed = "random_seed" if key.lower() == "seed" else key
        meant = nearest(typed, unset, cutoff=0.85)
        if meant:
            way_out = f"If the simulator does take `{key}`, set `{meant}` too."
            document.refuse(span, f"Did you mean `{meant}`? {way_out}")
