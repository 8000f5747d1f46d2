"""What `shapebm FILE` hands to the window."""

from pathlib import Path

import pytest

from shapebm_app.ui.shell import launch

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="200" height="100">{}</svg>'


@pytest.fixture
def opened_by(run, monkeypatch):
    def opened_by(line):
        opened = []
        monkeypatch.setattr(launch, "run_editor", lambda given, *_: opened.append(given) or 0)
        run(line)
        return opened[0]

    return opened_by


def test_an_svg_opens_as_artwork_for_the_chosen_model(opened_by):
    Path("art.svg").write_text(SVG.format('<rect x="50" y="25" width="100" height="50"/>'))
    opened = opened_by("art.svg -m birds")
    (layer,) = opened.document.artworks
    assert (layer.name, layer.model_reference.source, layer.is_draft) == ("art", "birds", False)
    assert layer.labels.mean() == pytest.approx(0.25, abs=0.005)
    assert opened.path is None, "saving must not write over the SVG"


def test_a_picture_opens_as_a_mask(opened_by):
    assert opened_by("masks/train/0.png").document.is_of_masks


@pytest.mark.parametrize("content", ["<svg", SVG.format("")])
def test_a_damaged_or_empty_svg_is_refused_in_one_line(run, content):
    Path("art.svg").write_text(content)
    (line,) = run("art.svg", status=2).err.splitlines()
    assert "art.svg" in line
