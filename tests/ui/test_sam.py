"""SAM in the window, with a stand-in for its process; and that process itself."""

import os
from typing import ClassVar

import numpy as np
import pytest
from PIL import Image
from PySide6.QtWidgets import QMessageBox

import shapebm
from shapebm.segmentation.sam import Prompt
from shapebm_app.tasks import sam_process
from shapebm_app.ui.annotate import sam
from tests.figures import overlap
from tests.repair.making import horse
from tests.segmentation.photos import photo_of
from tests.ui.test_annotating import box, open_photo

Answer = QMessageBox.StandardButton


class StandIn:
    """It proposes all of the photo."""

    made: ClassVar[list] = []

    def __init__(self, source):
        self.source, self.has_ended, self.photos, self.failure = source, False, 0, ""
        self.made.append(self)

    def wait_until_loaded(self):
        pass

    def embed(self, pixels):
        if self.failure:
            raise shapebm.ShapeBMError(self.failure)
        self.photos += 1
        return []

    def decode(self, embeddings, prompt):
        return np.full((4, 256, 256), 9, np.float32)

    def close(self):
        self.has_ended = True


@pytest.fixture
def user(open_window, monkeypatch):
    downloads = []
    monkeypatch.setattr(StandIn, "made", [])
    monkeypatch.setattr(sam_process, "SamProcess", StandIn)
    monkeypatch.setattr(sam, "needs_download", lambda source: source not in downloads)
    monkeypatch.setattr(sam, "download", lambda source, _: downloads.append(source))
    return open_window()


def test_it_is_asked_for_encodes_once_and_may_fail(user, tmp_path):
    open_photo(user, tmp_path, photo_of(horse()))
    alone, switch = box(user), user.window.commands.masks.sam
    assert "156 MB" in user.answering(switch.trigger, Answer.No)[0]
    assert (switch.isChecked(), StandIn.made) == (False, [])
    user.answering(switch.trigger, Answer.Yes)
    user.wait_until(lambda: user.editor.sam)
    np.testing.assert_array_equal(user.shape, alone)
    user.window.commands.masks.cut_again.trigger()
    assert user.shape.sum() > alone.sum()
    box(user, (10, 10, 60, 60))
    (process,) = StandIn.made
    assert process.photos == 1

    process.failure = "it broke"
    user.editor.mark_saved()
    open_photo(user, tmp_path, photo_of(horse(), seed=1))
    user.finish_tasks()
    assert "without SAM: it broke" in user.window.notices.label.text()
    assert (switch.isChecked(), process.has_ended) == (False, True)
    assert overlap(box(user), horse() > 0) > 0.93


@pytest.mark.parametrize("is_wanted", [True, False])
def test_it_is_offered_once_with_the_first_photo(user, tmp_path, is_wanted):
    offer = user.window.repair.session.sam.offer
    assert offer.isHidden()
    open_photo(user, tmp_path, photo_of(horse()))
    assert "156 MB" in offer.label.text()
    assert (offer.isVisible(), StandIn.made) == (True, [])
    (offer.yes if is_wanted else offer.button).click()
    user.wait_until(lambda: bool(user.editor.sam) == is_wanted)
    open_photo(user, tmp_path, photo_of(horse()))
    assert (offer.isVisible(), len(StandIn.made)) == (False, is_wanted)


def test_the_next_photo_is_encoded_ahead_and_switching_off_ends_the_process(user, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for seed, name in enumerate("abc"):
        Image.fromarray(photo_of(horse(), seed=seed)).save(folder / f"{name}.jpg", quality=95)
    user.window.repair.review.start(folder)
    user.wait_until(lambda: user.editor.name == "a")
    user.window.repair.session.sam.offer.yes.click()
    user.wait_until(lambda: user.editor.sam and StandIn.made[0].photos == 2)
    user.wait_until(lambda: not user.window.tasks.find((user.window.repair.session.sam, "ahead")))
    user.window.repair.review.step(1)
    assert user.editor.name == "b"
    assert user.editor.sam  # without any wait
    user.wait_until(lambda: StandIn.made[0].photos == 3)
    user.window.commands.masks.sam.trigger()
    assert (user.editor.sam, StandIn.made[0].has_ended) == (None, True)


@pytest.mark.slow
def test_its_process_answers_as_the_model_does_and_ends_when_it_is_closed(tmp_path):
    import transformers

    from shapebm.segmentation.sam import Sam

    transformers.Sam2Model(transformers.Sam2Config()).save_pretrained(tmp_path / "sam")
    pixels = np.random.default_rng(0).integers(256, size=(1024, 1024, 3), dtype=np.uint8)
    prompt = Prompt(np.array([(0.1, 0.2), (0.7, 0.8)]), np.array([(0.5, 0.5)]), np.empty((0, 2)))
    process = sam_process.SamProcess(str(tmp_path / "sam"))
    try:
        embeddings = process.embed(pixels)
        logits = process.decode(embeddings, prompt)
    finally:
        process.close()
    assert logits.shape == (4, 256, 256)
    np.testing.assert_allclose(
        logits, Sam(str(tmp_path / "sam")).decode(embeddings, prompt), 1e-3, 1e-6
    )
    with pytest.raises(ProcessLookupError):
        os.getpgid(process.pid)
    with pytest.raises(shapebm.ShapeBMError, match="has ended"):
        process.decode(embeddings, prompt)


@pytest.mark.slow
def test_its_process_names_a_folder_that_holds_no_model(tmp_path):
    process = sam_process.SamProcess(str(tmp_path))
    with pytest.raises(shapebm.ShapeBMError, match="cannot load SAM"):
        process.wait_until_loaded()
    process.close()
