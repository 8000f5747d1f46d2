"""`shapebm.paint`, which is the editor's brush, on a horse whose limbs are known."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import shapebm
from shapebm.editing.morphology import distance_to, enclosed_holes, label_pieces
from shapebm.evaluation.studies.tracing import trace_targets, tracing_figures
from shapebm.resampling import bounding_box

SIZE = 280, 340
WIDTH = 270  # of the horse
BELLY, FORELEG_CUT = [(150, 172), (190, 172)], [(85, 180), (112, 180)]
LEGS = [(108, 150, 92, 255), (125, 150, 132, 255), (222, 150, 212, 255), (245, 140, 262, 255)]


def line(points, width):
    picture = Image.new("1", SIZE[::-1])
    ImageDraw.Draw(picture).line(points, 1, width, joint="curve")
    return np.array(picture)


def drawn_horse():
    picture = Image.new("1", SIZE[::-1])
    ImageDraw.Draw(picture).rounded_rectangle((92, 92, 262, 162), 32, 1)
    parts = [line([(115, 120), (72, 45)], 40), line([(80, 38), (36, 82)], 26)]
    parts += [line([(255, 105), (288, 120), (292, 185)], 11), *(line(leg, 13) for leg in LEGS)]
    return np.any([np.array(picture), *parts], axis=0)


HORSE = drawn_horse()


@pytest.fixture(scope="module")
def model():
    return shapebm.load_model("horses")


def count_pieces(shape):
    return len(label_pieces(shape)[1]) - 1


def hooves_of(shape):
    return [bool(shape[y - 12 : y, x - 10 : x + 10].any()) for _, _, x, y in LEGS]


@pytest.mark.parametrize("reach", [0.1, 0.3])
def test_a_belly_stroke_is_filled_in_and_changes_nothing_beyond_its_reach(model, reach):
    on = line(BELLY, 8)
    result = shapebm.paint(model, HORSE, on=on, reach=reach, seed=0) != 0
    assert result[on].all()
    assert result[160:172, 155:185].all()
    assert distance_to(on)[result != HORSE].max() <= reach * WIDTH
    assert count_pieces(result) == 1
    assert not (enclosed_holes(result) & ~enclosed_holes(HORSE)).any()
    assert all(hooves_of(result))


def test_no_reach_is_plain_paint(model):
    on, off = line(BELLY, 8), line(FORELEG_CUT, 8)
    result = shapebm.paint(model, HORSE, on=on, off=off, reach=0)
    assert np.array_equal(result != 0, (HORSE | on) & ~off)


@pytest.mark.parametrize("seed", range(3))
def test_a_leg_that_is_cut_off_goes_and_its_neighbour_stays(model, seed):
    result = shapebm.paint(model, HORSE, off=line(FORELEG_CUT, 8), seed=seed) != 0
    assert hooves_of(result) == [False, True, True, True]
    assert count_pieces(result) == 1


def test_a_stroke_that_just_misses_the_shape_is_joined_to_it(model):
    leg = line([(74, 138), (45, 155), (40, 195)], 7)
    assert count_pieces(HORSE | leg) == 2
    assert count_pieces(shapebm.paint(model, HORSE, on=leg, seed=0) != 0) == 1


def test_earlier_paint_holds_and_causes_no_change_of_its_own(model):
    on = line(BELLY, 8)
    first = shapebm.paint(model, HORSE, on=on, seed=0)
    assert np.array_equal(shapebm.paint(model, first, on=on, seed=1), first)
    off = line([(135, 184), (205, 184)], 14) & ~on
    second = shapebm.paint(model, first, on=on, off=off, seed=1)
    assert second[on].all()
    assert not second[off].any()


def test_the_seed_decides_the_result(model):
    first, again, other = (
        shapebm.paint(model, HORSE, on=line(BELLY, 8), seed=n) for n in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("scale", [0.2, 5])
def test_a_mask_of_any_size_and_facing_is_edited_alike(model, scale):
    size = round(scale * SIZE[1]), round(scale * SIZE[0])
    shape, on = (
        np.array(Image.fromarray(m[:, ::-1]).resize(size)) for m in (HORSE, line(BELLY, 10))
    )
    result = shapebm.paint(model, 255 * shape.astype(np.uint8), on=on, seed=0)
    assert (result.shape, result.dtype, result.max()) == (shape.shape, np.uint8, 1)
    assert result[on].all()
    assert count_pieces(result != 0) == 1
    assert distance_to(on)[(result != 0) != shape].max() <= 0.3 * scale * WIDTH


def test_at_full_reach_the_belly_follows_the_back_up(model):
    def belly(shape):
        return np.median(120 + shape[120:, 150:200].argmin(axis=0))

    on = line([(150, 62), (200, 62)], 10)
    results = [shapebm.paint(model, HORSE, on=on, reach=1, seed=seed) for seed in range(6)]
    assert np.mean([belly(each) for each in results]) < belly(HORSE) - 4


def test_paint_on_an_empty_mask_grows_a_shape(model):
    on = line([(120, 130), (220, 130)], 10)
    result = shapebm.paint(model, np.zeros(SIZE), on=on, reach=1, seed=0)
    assert result[on].all()
    assert result.sum() > 10 * on.sum()


def test_a_map_of_parts_keeps_them():
    people = shapebm.load_model("people")
    shape = np.pad(shapebm.sample(people, 1, seed=0)[0].repeat(4, 0).repeat(4, 1), 20)
    on = np.zeros(shape.shape, bool)
    on[90:98, 10 : bounding_box(shape[90:98])[1].start + 2] = True
    result = shapebm.paint(people, shape, on=on, seed=0)
    assert result[on].all()
    kept = (shape != 0) & (result != 0)
    assert np.array_equal(result[kept], shape[kept])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reach": 1.5}, "from 0 to 1"),
        ({"reach": "far"}, "from 0 to 1"),
        ({"on": np.ones((3, 3))}, "the shape's size"),
        ({"on": HORSE, "off": HORSE}, "overlap"),
        ({"off": np.full(SIZE, np.nan)}, "finite"),
    ],
)
def test_bad_input_is_named(model, arguments, message):
    with pytest.raises(shapebm.ShapeBMError, match=message):
        shapebm.paint(model, HORSE, **arguments)


@pytest.mark.slow
def test_tracing_with_the_model_beats_plain_paint(model):
    targets = list(shapebm.sample(model, 4, detail=True, seed=1))
    modelled, plain = map(tracing_figures, trace_targets(model, targets, np.random.default_rng(0)))
    assert modelled["iou"] > plain["iou"] + 0.03
    assert modelled["harm"] <= 0.1
    assert modelled["largest_far_change"] == 0
