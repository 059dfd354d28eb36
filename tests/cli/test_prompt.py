from tests.spec.samples import FCDSL, changed, with_formula, write


def test_requirements_can_be_left_out(command, tmp_path):
    write(tmp_path)
    full, bare = command("prompt").out, command("prompt", "--no-requirements").out
    assert "Some van drives." in full
    assert "Some van drives." not in bare
    assert "Vans carry boxes." in bare


def test_warnings_stay_out_of_the_prompt(command, tmp_path):
    write(tmp_path, with_formula("not within(3, 3) |Idle| > 0"))
    (tmp_path / "own.jinja").write_text("Hello {{ architecture.interface.class_name }}")
    done = command("prompt", "--spec=depot", "--template=own.jinja")
    assert (done.status, done.out) == (0, "Hello Dispatcher\n")
    assert "warning" in done.err


def test_escape_codes_stay_text(command, tmp_path):
    write(tmp_path, changed(FCDSL, "Some van", "\x1b[2J"))
    assert "\\x1b[2J drives." in command("prompt").out
