"""Outputs: whole or not at all, with nothing else lost or left behind."""

import contextlib
import fcntl
import os
import pathlib

import pytest

from tests import support
from wsgg.utils import files
from wsgg.utils.errors import UserError

KILLED = """
import os, pathlib
from wsgg.utils import files
long = pathlib.Path("é" * 127)
with files.writing(pathlib.Path("a")) as a, files.atomic(long, one_of_many=True) as b:
    with files.atomic_folder(pathlib.Path("new"), "key") as c:
        with files.atomic_folder(pathlib.Path("old"), "key") as d:
            for path in b, c / "key", d / "key":
                path.write_text("half")
            os.kill(os.getpid(), 9)
"""


def fill(path, text):
    with files.atomic_folder(path, "key") as partial:
        (partial / "key").write_text(text)


def test_a_rerun_removes_what_a_killed_writer_left(tmp_path):
    fill(tmp_path / "old", "earlier")
    assert support.python(KILLED, cwd=tmp_path).returncode == -9
    assert (tmp_path / "old/key").read_text() == "earlier" and not (tmp_path / "new").exists()
    files.write_text(tmp_path / "a", "whole")
    with files.atomic(tmp_path / ("é" * 127), one_of_many=True) as partial:
        partial.write_text("whole")
    for name in "new", "old":
        fill(tmp_path / name, "whole")
    left = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*")}
    assert left == {"a", "é" * 127, "new", "new/key", "old", "old/key"}
    assert set(support.contents(tmp_path).values()) == {b"whole"}


def test_a_writer_that_starts_as_another_ends_still_keeps_a_third_out(tmp_path, monkeypatch):
    flock = fcntl.flock
    with contextlib.ExitStack() as first:
        first.enter_context(files.sole_writer(tmp_path))

        def once_the_first_has_ended(*arguments):
            first.close()
            flock(*arguments)

        monkeypatch.setattr(fcntl, "flock", once_the_first_has_ended)
        with files.sole_writer(tmp_path), pytest.raises(UserError, match="another command"):
            fill(tmp_path, "third")
    assert not os.listdir(tmp_path)


def test_the_working_directory_is_filled_and_stays_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inode = os.stat(".").st_ino
    for text in "first", "second":
        fill(pathlib.Path("."), text)
        assert os.listdir(".") == ["key"] and pathlib.Path("key").read_text() == text
    assert tmp_path.stat().st_ino == inode


def test_a_folder_is_as_it_was_if_replacing_it_fails_half_way(tmp_path, monkeypatch):
    fill(tmp_path, "earlier")
    rename = pathlib.Path.rename

    def failing(source, target):
        if source.parent.name.endswith("new"):
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(pathlib.Path, "rename", failing)
    with pytest.raises(KeyboardInterrupt):
        fill(tmp_path, "later")
    assert support.contents(tmp_path) == {tmp_path / "key": b"earlier"}


@pytest.mark.parametrize(
    ("outputs", "folder", "message"),
    [
        (["x", "./x"], None, "share a name"),
        (["x", "link/x"], None, "share a name"),
        (["x", "x/y"], None, "share a name"),
        (["x"], "x/pictures", "share a name"),
        (["link/input"], None, "one of the input files"),
        (["x"], "input", "is a file"),
    ],
)
def test_outputs_that_would_replace_something(tmp_path, monkeypatch, outputs, folder, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to(tmp_path)
    (tmp_path / "input").touch()
    with pytest.raises(UserError, match=message):
        files.check_outputs(map(pathlib.Path, outputs), ["input"], folder and pathlib.Path(folder))
    files.check_outputs([pathlib.Path("pictures/index.html")], ["input"], pathlib.Path("pictures"))
