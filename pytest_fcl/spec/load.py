"""Loading a spec: both of its files, with all of their mistakes at once."""

from pathlib import Path

from pytest_fcl.errors import FclError, Mistake, SpecError
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.spec.architecture import read_architecture
from pytest_fcl.spec.document import Document, file_name, parts
from pytest_fcl.spec.lookup import NotFound, find_file, shown
from pytest_fcl.spec.naming import Titles
from pytest_fcl.spec.pitfalls import pitfalls
from pytest_fcl.spec.requirements import (
    read_goals,
    read_requirements,
    refuse_parameters_written_as_definitions,
    unused_definitions,
)
from pytest_fcl.spec.specification import GENERIC_CONSTRAINTS, Architecture, LikelyMistake, Spec
from pytest_fcl.spec.states import read_states


def load_spec(path: Path, schema: Schema | None = None) -> Spec:
    """`schema` is a recorded trace's. With it, the spec needs no ADSL and no initial state."""
    spec, mistakes = draft_spec(path, schema)
    if mistakes:
        raise SpecError(*mistakes)
    return spec


def is_architecture(path: Path) -> bool:
    return path.suffix.lower() == ".adsl"


def load_architecture(path: Path) -> Architecture:
    adsl = Document(path, "adsl")
    architecture = read_architecture(adsl)
    if adsl.mistakes:
        raise SpecError(*_mistakes(adsl))
    return architecture


def draft_spec(path: Path, schema: Schema | None = None) -> tuple[Spec, list[Mistake]]:
    """What can be read of a spec, and its mistakes. It is fit to run only if there are none."""
    if is_architecture(path):
        raise FclError(f"{shown(path)} is an architecture. Name the .fcdsl file that tests it.")
    fcdsl = Document(path, "fcdsl")
    warnings: list[LikelyMistake] = []
    log = adsl = None
    declaration = fcdsl.single("log", "log")
    if declaration:
        from pytest_fcl.spec.log_declaration import read_log  # few specs have one

        log = read_log(fcdsl, declaration, schema)
        schema = log.schema(schema or Schema())
    else:
        adsl = _open_architecture(fcdsl, is_optional=schema is not None, warnings=warnings)
    states = tuple(read_states(fcdsl))
    if not fcdsl.all("state") and schema is None and adsl:
        fcdsl.lacks('There is no initial state to simulate. Add `initial state "Name"`.')
    if not fcdsl.all("constraint") and not fcdsl.all("target"):
        fcdsl.lacks('There is no constraint. Add `constraint "A sentence."` and its formula.')

    architecture = None
    if adsl:
        architecture = read_architecture(adsl)
        schema = architecture.schema
        fcdsl.unread_words |= adsl.unread_words
    if schema is None:
        raise SpecError(*_mistakes(fcdsl))

    metrics = architecture.metrics if architecture else {}
    titles = Titles(fcdsl, tuple(GENERIC_CONSTRAINTS))
    constraints, targets = read_requirements(fcdsl, schema, metrics, titles)
    unused = unused_definitions(fcdsl)
    refuse_parameters_written_as_definitions(fcdsl, unused)
    warnings += dict.fromkeys(one for each in constraints for one in pitfalls(each.formula))
    goals = read_goals(fcdsl, metrics)
    spec = Spec(
        fcdsl.path,
        architecture,
        schema,
        states,
        constraints,
        targets,
        tuple(warnings),
        unused,
        goals,
        log,
    )
    return spec, _mistakes(adsl) + _mistakes(fcdsl)


def _open_architecture(
    fcdsl: Document, is_optional: bool, warnings: list[LikelyMistake]
) -> Document | None:
    folder, default = fcdsl.path.parent, fcdsl.path.with_suffix(".adsl")
    tree = fcdsl.single("architecture", "architecture")
    if tree:
        (name,) = parts(tree)
        try:
            return Document(find_file(file_name(name), ".adsl", folder), "adsl")
        except NotFound as error:
            if is_optional:
                message = f"{error} The trace gives the names."
                warnings.append(LikelyMistake(fcdsl.span(name), message))
            else:
                fcdsl.refuse(name, str(error))
            return None
    if is_optional:
        # A bundled architecture that happens to share the stem does not describe this trace.
        return Document(default, "adsl") if default.is_file() else None
    try:
        return Document(find_file(default.name, ".adsl", folder), "adsl")
    except NotFound:
        ways = 'Name one with `architecture "file.adsl"`, or give a recorded trace.'
        fcdsl.lacks(f"There is no architecture {shown(default)}. {ways}")
        return None


def _mistakes(document: Document | None) -> list[Mistake]:
    if document is None:
        return []
    return sorted(dict.fromkeys(document.mistakes), key=lambda mistake: mistake.span.start)
