import errno
import os
from pathlib import Path

import pytest

from shapebm import ShapeBMError
from shapebm.storage import files
from shapebm.storage.files import check_writable, write_atomically


def test_a_full_disk_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "file"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ShapeBMError, match="No space left"):
        write_atomically(path, b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_links_and_permissions_are_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o600)


def test_impossible_outputs_are_found_beforehand(tmp_path):
    (tmp_path / "file").touch()
    for path in tmp_path, tmp_path / "file" / "below":
        with pytest.raises(ShapeBMError, match="cannot write"):
            check_writable(path)
    check_writable(tmp_path / "new" / "folder" / "file")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_file_that_a_reader_holds_is_replaced_once_it_lets_go(tmp_path, monkeypatch):
    """As on Windows."""
    refusals, replace = [PermissionError()] * 3, Path.replace

    def replace_unless_held(new, old):
        if refusals:
            raise refusals.pop()
        return replace(new, old)

    monkeypatch.setattr(files, "_IS_WINDOWS", True)
    monkeypatch.setattr(Path, "replace", replace_unless_held)
    files.write_atomically(tmp_path / "a", b"new")
    assert (tmp_path / "a").read_bytes() == b"new"


def test_a_read_only_file_is_kept_and_no_temporary_one_is_left(tmp_path):
    (path := tmp_path / "file").write_bytes(b"old")
    path.chmod(0o444)
    with pytest.raises(ShapeBMError, match="read-only"):
        write_atomically(path, b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_missing_drive_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "exists", lambda path: False)
    with pytest.raises(ShapeBMError, match="no drive"):
        check_writable(tmp_path / "file")


def test_a_folder_that_refuses_files_is_tried_only_once(tmp_path, monkeypatch):
    """Python's own temporary files try two billion names in such a folder on Windows."""
    tried = []

    def refuse(path, mode):
        tried.append(path)
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "open", refuse)
    with pytest.raises(ShapeBMError, match="Access is denied"):
        check_writable(tmp_path / "file")
    assert len(tried) == 1


@pytest.mark.parametrize("character", ["\0", "\ud800"], ids=["null", "surrogate"])
def test_a_name_from_an_annotation_loses_what_no_file_name_can_hold(character):
    assert files.allowed_name(Path(f"a{character}/b{character}.png")) == Path("a_/b_.png")
