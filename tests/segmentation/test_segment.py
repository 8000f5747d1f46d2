import numpy as np
import pytest
from PIL import Image

import shapebm
from shapebm.canvas.frame import Frame
from shapebm.canvas.upsampler import Upsampler
from shapebm.repair.from_photos import ObjectFinder
from shapebm.segmentation import sam
from shapebm.training.recipes.photo_sets import trials
from tests.figures import overlap
from tests.repair.making import horse
from tests.segmentation.photos import BAY, BOX, GRASS, behind_a_fence, photo_of

pytestmark = pytest.mark.usefixtures("kernel")


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_box_finds_the_horse_and_the_way_that_it_faces(horses, rng, mirrored):
    truth, finder = horse(mirrored=mirrored), ObjectFinder(horses)
    request = finder.request_for(Image.fromarray(photo_of(truth)), None, 0.5)
    request = request._replace(box=Frame(46, 37, 228, 176))
    cutout = finder.segmenter.cut(request, rng)
    assert (cutout.fits, cutout.frame.mirrored) == (True, mirrored)
    assert overlap(finder.completed(request, cutout, rng).whole > 0, truth > 0) > 0.94


def test_the_outline_follows_the_photo_at_full_size(horses):
    size, box = (960, 1280), 4 * np.array([50, 40, 220, 170])
    truth = horse(size, box.tolist())
    found = shapebm.segment(horses, photo_of(truth), 4 * np.array(BOX), seed=0).whole
    rim = np.count_nonzero(np.diff(truth, axis=0)) + np.count_nonzero(np.diff(truth, axis=1))
    assert np.count_nonzero(found != truth) / rim < 1.3  # pixels; the crop's are seven wide


def test_a_model_that_does_not_fit_leaves_it_to_the_photo(horses):
    ring = np.abs(np.hypot(*(np.indices((240, 320)).T - (120, 160)).T) - 75) < 14
    found = shapebm.segment(horses, photo_of(ring), (68, 28, 252, 212), seed=0)
    assert not found.fits
    assert overlap(found.whole > 0, ring) > 0.85


def test_the_shape_tells_what_the_colours_cannot(horses):
    """A patch of ground beside the neck has the horse's colour."""
    truth, patch = horse(), np.zeros((240, 320), np.uint8)
    patch[40:85, 170:235] = 1
    photo = photo_of(truth | patch)
    wrong = [
        (shapebm.segment(horses, photo, BOX, shape_weight=weight, seed=0).whole > truth)[
            patch > 0
        ].mean()
        for weight in (0, 1)
    ]
    assert wrong[1] < 0.6 * wrong[0]


def test_a_stroke_holds_and_teaches_its_colour():
    truth, rug = horse(), np.zeros((240, 320), bool)
    rug[20:130, 140:200] = True
    rug &= truth > 0
    photo, stroke = photo_of(truth), np.zeros_like(rug)
    photo[rug] = 30, 40, 190
    row = int(np.median(np.nonzero(rug)[0]))
    stroke[row - 2 : row + 2, 150:190] = True
    with_it, without = (
        shapebm.segment(None, photo, BOX, **{way: stroke}).whole for way in ("on", "off")
    )
    assert (with_it[stroke].all(), without[stroke].any()) == (True, False)
    assert with_it[rug].mean() > 0.9 > 0.3 > without[rug].mean()


def test_the_hidden_part_is_completed_and_kept_apart(horses):
    (photo, fence), truth = behind_a_fence(), horse() > 0
    found = shapebm.segment(horses, photo, BOX, hidden=fence, seed=0)
    np.testing.assert_array_equal(found.visible, found.whole * ~fence)
    assert found.whole[175:, :160].any()
    assert overlap(found.whole > 0, truth) > overlap(truth & ~fence, truth) + 0.01


def test_people_gives_its_parts(people):
    planes = np.eye(8, dtype=np.float32)[shapebm.sample(people, seed=4)[0]].transpose(2, 0, 1)
    drawn, canvas = Upsampler(planes[1:], Frame(60, 20, 100, 280)), np.s_[0:320, 0:220]
    truth = drawn.silhouette(canvas) * drawn.likeliest_parts(canvas)
    palette = np.array([GRASS, *(list(part.rgb) for part in people.parts)], np.uint8)
    found = shapebm.segment(people, palette[truth], (58, 18, 162, 302), seed=0).whole
    assert overlap(found > 0, truth > 0) > 0.9
    assert len(np.unique(found)) > 3
    assert (found == truth)[truth > 0].mean() > 0.85


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"box": (10, 10, 5, 50)}, "right and bottom the larger"),
        ({"box": (0.1, 0.1, 0.9, 0.9)}, "boxes are in pixels"),
        ({"box": (1, 2, 3)}, "a box is left"),
        ({"hidden": np.zeros((3, 3))}, "but the photo is"),
        ({"shape_weight": 2}, "from 0 to 1"),
        ({"photo": np.zeros((4, 4, 7))}, "a photo must be"),
        ({"photo": "nowhere.jpg"}, "nowhere.jpg"),
        ({"model": "horses"}, "what load_model returns"),
    ],
)
def test_bad_arguments_are_refused(changes, message):
    usual = {"model": None, "photo": np.full((60, 80, 3), BAY), "box": (5, 5, 70, 50)}
    with pytest.raises(shapebm.ShapeBMError, match=message):
        shapebm.segment(**usual | changes)


def test_it_finds_held_out_horses(horses, data_folder):
    cases = list(trials(data_folder, "horses", "val"))[:10]
    found = [shapebm.segment(horses, each.photo, each.box, seed=0).whole > 0 for each in cases]
    assert (
        np.mean([overlap(mask, each.truth) for mask, each in zip(found, cases, strict=True)]) > 0.85
    )


@pytest.mark.slow
def test_the_real_sam_joins_in(horses):
    pytest.importorskip("transformers")
    if sam.needs_download(sam.SAM_NAME):
        pytest.skip("SAM is not on this computer, and tests download nothing")
    model = sam.Sam()
    finder, truth = ObjectFinder(horses, model), horse() > 0
    request = finder.request_for(Image.fromarray(photo_of(truth)), None, 0.5)
    none = np.empty((0, 2))
    alone = request.proposer.logits(np.reshape(BOX, (2, 2)), none, none)[0]
    assert overlap(np.array(Image.fromarray(alone).resize((320, 240))) > 0, truth) > 0.85
    request.clamps[100:104, 150:170] = 1
    found = finder.find(request._replace(box=Frame(46, 37, 228, 176)), np.random.default_rng(0))
    assert overlap(found.whole > 0, truth) > 0.94
