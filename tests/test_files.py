import pytest

from pytest_fcl import FclError, limits
from pytest_fcl.files import read_text, write_atomically


def test_text_from_windows_reads_as_clean_text(tmp_path):
    (tmp_path / "a").write_bytes("\ufeffé\r\nb".encode())
    assert read_text(tmp_path / "a") == "é\nb"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\né".encode("cp1252"), ":2: This is not UTF-8"),
        (b"a" * (limits.TEXT_FILE_BYTES + 1), "larger than the limit"),
    ],
    ids=["encoding", "size"],
)
def test_unreadable_text_names_the_cause(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(FclError, match=message):
        read_text(tmp_path / "a")


def test_a_write_goes_through_a_link_and_leaves_no_draft(tmp_path):
    (tmp_path / "link").symlink_to("file")
    write_atomically(tmp_path / "link", "new")
    assert (tmp_path / "file").read_text() == "new"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "link"]


def test_a_failed_write_is_one_sentence(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FclError, match=r"^Cannot write .*report: [\w ]+\.$"):
        write_atomically(tmp_path / "file" / "report", "text")
