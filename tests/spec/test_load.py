import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_fcl import limits
from pytest_fcl.errors import FclError, SpecError
from pytest_fcl.logic.language.formula import Formula, Node
from pytest_fcl.logic.language.schema import Schema
from pytest_fcl.spec.load import load_spec
from tests.logic.strategies import SEEDED
from tests.spec.samples import ADSL, FCDSL, STATE, changed, load, mistakes, with_formula, write

SIGNALS = Schema(values={"p": "truth"})


def test_all_mistakes_of_both_files_come_at_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adsl = changed(changed(ADSL, "type number", "type numbr"), "plural People", "plural 3")
    fcdsl = changed(changed(FCDSL, "runs: 20", "runs 20"), "|Busy| > 0", "|Busy| > > 0")
    with pytest.raises(SpecError) as caught:
        load(tmp_path, changed(fcdsl, "b in Boxes", "b in Boxs"), adsl)
    lines = str(caught.value).split("\n")
    assert [line.partition(": ")[0] for line in lines[::3]] == [
        "depot.adsl:11:10",
        "depot.adsl:25:10",
        "depot.fcdsl:5:8",
        "depot.fcdsl:14:23",
        "depot.fcdsl:18:15",
    ]
    assert lines[-3:] == [
        "depot.fcdsl:18:15: Unknown name `Boxs`. Did you mean `Boxes`?",
        "    forall b in Boxs: |Carrying[b]| <= Most",
        "                ^^^^",
    ]


@pytest.mark.parametrize(
    ("fcdsl", "adsl", "message"),
    [
        (STATE, ADSL, "no constraint"),
        ('constraint "It holds." true', ADSL, "no initial state"),
        (with_formula("true"), None, "no architecture"),
        (FCDSL, None, "Cannot find `depot.adsl`"),
    ],
    ids=["constraint", "state", "default architecture", "named architecture"],
)
def test_what_a_spec_must_have(tmp_path, fcdsl, adsl, message):
    ((_, said),) = mistakes(tmp_path, fcdsl, adsl)
    assert message in said


def test_an_architecture_is_not_a_spec(tmp_path):
    with pytest.raises(FclError, match=r"Name the \.fcdsl"):
        load_spec(write(tmp_path).with_suffix(".adsl"))


def test_a_trace_gives_the_names_where_there_is_no_architecture(tmp_path):
    path = tmp_path / "farm.fcdsl"  # the stem of a bundled architecture
    path.write_text('constraint "It holds." p')
    spec = load_spec(path, SIGNALS)
    assert (spec.architecture, spec.schema, spec.states, spec.warnings) == (None, SIGNALS, (), ())

    path.write_text('architecture "gone.adsl" constraint "It holds." p')
    assert "The trace gives the names" in str(*load_spec(path, SIGNALS).warnings)
    assert "Vans" in load_spec(write(tmp_path), SIGNALS).schema.components


def meaning(part):
    """The model without its places."""
    if isinstance(part, Formula | Node):
        return part.text.replace("“", '"').replace("”", '"')
    if isinstance(part, tuple):
        return list(map(meaning, part))
    if dataclasses.is_dataclass(part):
        return {name: meaning(value) for name, value in vars(part).items() if name != "span"}
    return part


def curl_quotes(text):
    pieces = text.split('"')
    return "".join(piece + "“”"[n % 2] for n, piece in enumerate(pieces[:-1])) + pieces[-1]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \t\n").rstrip(),
        lambda text: text.replace("\n\n", '\n\n# a comment’s "quote\n\n\n'),
        lambda text: text.replace("  ", "\t"),
        lambda text: text.replace("  ", ""),
        lambda text: text.replace(" ", "\u00a0"),
        curl_quotes,
    ],
    ids=["windows", "trailing", "comments", "tabs", "flush", "no-break", "typographic"],
)
def test_files_as_people_save_them(tmp_path, save):
    folder = tmp_path / "dépôt 倉庫"
    folder.mkdir()
    assert meaning(load(folder, save(FCDSL), save(ADSL))) == meaning(load(folder))


def test_another_encoding_is_named(tmp_path):
    write(tmp_path).with_suffix(".adsl").write_text(ADSL, encoding="utf-16")
    with pytest.raises(FclError, match=r"depot\.adsl:1: This is not UTF-8"):
        load_spec(tmp_path / "depot.fcdsl")


def test_reading_stops_at_the_limit_of_mistakes(tmp_path):
    found = mistakes(tmp_path, 'constraint "x" (\n' * (limits.SPEC_MISTAKES + 9))
    assert len(found) == limits.SPEC_MISTAKES + 1
    assert "Stopped here" in found[-1][1]


def test_a_deep_formula_is_refused(tmp_path):
    ((_, said),) = mistakes(tmp_path, with_formula("not " * 5000 + "true"))
    assert "past the limit" in said


@st.composite
def damaged(draw, text):
    words = st.sampled_from(sorted({*ADSL.split(), *FCDSL.split()}))
    insertions = words.map(" {} ".format) | st.text("\"'’\\\n\0#:=.-%()[]{}|9é ", max_size=3)
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.sampled_from(range(len(text))))
        text = text[:start] + draw(insertions) + text[start + draw(st.integers(0, 20)) :]
    return text


@settings(SEEDED, max_examples=400)
@given(st.tuples(damaged(FCDSL), st.just(ADSL)) | st.tuples(st.just(FCDSL), damaged(ADSL)))
def test_damage_gives_a_spec_or_mistakes_with_places(tmp_path_factory, files):
    folder = tmp_path_factory.getbasetemp() / "damaged"
    folder.mkdir(exist_ok=True)
    try:
        load(folder, *files)
    except SpecError as error:
        found = error.mistakes
    else:
        return
    assert found
    for mistake in found:
        span = mistake.span
        assert span.source.text in files
        assert 0 <= span.start <= span.end <= len(span.source.text)
        assert f"dsl:{span.line}:{span.column}: " in str(mistake)
