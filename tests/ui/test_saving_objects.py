"""What the window asks and says when it opens and saves objects."""

import json

from PySide6.QtWidgets import QMessageBox

from shapebm.editing.raster import Raster
from shapebm_app.document.edits.edit import set_values
from tests.document.test_objects import BACK, FRONT, write_file
from tests.segmentation.photos import photo_of
from tests.ui.test_annotating import open_photo

Answer = QMessageBox.StandardButton


def test_another_s_visible_picture_is_replaced_only_after_a_yes(open_window, tmp_path):
    user = open_window()
    open_photo(user, tmp_path, photo_of(BACK.astype("uint8")))
    user.editor.apply(set_values, "Paint", shape=Raster.of(BACK), covered=Raster.of(FRONT))
    (theirs := tmp_path / "x-visible.png").write_bytes(b"mine")
    user.answering(lambda: user.press("Ctrl+S"), tmp_path / "x.png", Answer.No)
    assert (theirs.read_bytes(), (tmp_path / "x.png").exists()) == (b"mine", False)
    assert user.window.isWindowModified()
    user.answering(lambda: user.press("Ctrl+S"), tmp_path / "x.png", Answer.Yes)
    assert theirs.read_bytes().startswith(b"\x89PNG")
    assert not user.window.isWindowModified()


def test_a_crowd_is_named_and_has_no_layer(open_window, tmp_path):
    path, user, said = write_file(tmp_path, "coco"), open_window(), []
    content = json.loads(path.read_bytes())
    content["annotations"] = content["annotations"][:3]
    content["annotations"][1]["iscrowd"] = 1
    path.write_text(json.dumps(content))
    user.editor.noticed.connect(said.append)
    user.window.repair.open(path)
    assert [each.name for each in user.editor.document.layers] == ["1", "3"]
    assert any("Crowds" in text and "a, 2 2" in text for text in said)
