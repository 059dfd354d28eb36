import textwrap

import pytest

from pytest_fcl.vibe.extraction import extract_am

AM = "from plant import Base\n\nclass Control(Base):\n    pass\n"
DRAFT = AM.replace("pass", "draft = True")
WITH_FENCE = AM + '    """\n    ```\n    """\n'


def fenced(code, opening="```python", closing="```"):
    return f"{opening}\n{code}{closing}\n"


@pytest.mark.parametrize(
    "reply",
    [
        fenced(AM, "```"),
        fenced(AM, "~~~ Python", "~~~"),
        fenced(AM, "```python title=generated.py"),
        "Here it is: " + fenced(AM),
        fenced("class Base:\n    pass\n") + fenced(AM) + fenced("Control().run()\n" * 20),
        fenced(DRAFT) + "On second thought:\n" + fenced(AM),
        fenced(AM) + "The key part:\n" + fenced("class Control(Base):\n    ...\n"),
        f"<think>\n```python\n{DRAFT}</think>\n{fenced(AM)}",
        f"{fenced(DRAFT)}</think>{fenced(AM)}",
        "1. Code:\n" + textwrap.indent(fenced(AM), "   "),
        fenced(AM, closing=""),
        fenced(AM.rstrip()) + "That is all.",
        fenced(DRAFT.rstrip()) + "Or better:\n" + fenced(AM),
        fenced(AM, closing="``` That is all."),
        fenced(AM, closing="\nThat is all, I think."),
        f"```python {AM}```",
        fenced(f"Here it is.\n{fenced(AM)}", "```markdown"),
        f"<reasoning>\n{fenced(DRAFT)}</reasoning>\n{AM}",
        f"<think>a</think><think>b</think>{fenced(AM)}<think>c</think>",
        f"Here it is:\n\n{textwrap.indent(AM, '    ')}\nNote: untested",
        "<details>\n" + fenced(AM) + "</details>",
        textwrap.indent(fenced(AM), "> ", lambda line: True),
        "Code:\n" + textwrap.indent(fenced(AM), " " * 8),
        AM,
        f"# My plan\nIt is simple, as x = y:\n\n{AM}\nIt does nothing.\n",
        f"import this file as it is\n{AM}\nEnjoy",
    ],
)
def test_the_block_is_chosen_by_the_class_that_it_defines(reply):
    assert extract_am(reply, "Control") == AM


@pytest.mark.parametrize(
    "code",
    [
        WITH_FENCE,
        f"{AM}x = '</think>'\n",
        f'"""Use:\n```python\nControl()\n```\n"""\n{AM}',
        f"{AM}x = '''\n```\n'''\n",
    ],
)
def test_a_fence_in_a_string_does_not_end_the_block(code):
    assert extract_am(fenced(code) + "Run it:\n" + fenced("ls\n", "```sh"), "Control") == code
    assert extract_am(f"Here it is.\n{code}", "Control") == code


def test_a_syntax_error_is_kept_for_the_verifier_to_tell():
    broken = AM.replace("pass", "x = (")
    assert extract_am(fenced(broken) + fenced("ls\n", "```sh"), "Control") == broken
    assert extract_am(f"Here it is.\n{broken}", "Control") == broken


def test_code_with_another_class_is_taken_so_that_verification_says_why_it_fails():
    assert extract_am(fenced("ls\n" * 50, "```sh") + fenced(AM), "Manager") == AM


@pytest.mark.parametrize("reply", ["", "No.", fenced(""), f"<think>{fenced(AM)}"])
def test_no_code(reply):
    assert extract_am(reply, "Control") is None


def test_only_a_closed_block_of_a_cut_off_reply_counts():
    assert extract_am(fenced(AM, closing=""), "Control", cut_off=True) is None
    assert extract_am(fenced(AM) + "It works by", "Control", cut_off=True) == AM
