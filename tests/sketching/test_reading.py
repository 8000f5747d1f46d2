"""What the bundled reader makes of sketches, and the shapes that follow."""

import numpy as np
import pytest
from scipy import ndimage

import shapebm
from shapebm.networks.reader import CELLS, JOINTS, PATCH
from shapebm.sketching.fitting import peaks_of
from shapebm.sketching.lines import figure_of_lines, lines_of, lines_of_ink, separate_sketches
from shapebm.sketching.reading import likeliest_subject, read_sketch
from tests.figures import overlap
from tests.sketching.drawings import (
    CHILDS_HORSE,
    FISH,
    GROUND,
    SWORD,
    picture_of,
    placed,
    stick_man,
)


@pytest.fixture(scope="module")
def figures():
    return shapebm.load_model("figures")


def shape_of(model, sketch, **options):
    return shapebm.complete_sticks(model, picture_of(sketch), seed=0, **options)[0] != 0


def covers(shape, x, y):
    ((column, row),) = placed([np.array((x, y))])
    return shape[int(row), int(column)]


@pytest.mark.parametrize(
    ("sketch", "subject"), [(stick_man(), "figures"), (CHILDS_HORSE, "mammals"), (FISH, "fish")]
)
def test_the_subject_is_guessed(sketch, subject):
    assert likeliest_subject(placed(sketch)) == subject


def test_a_stick_man_s_joints_are_found_at_the_right_ends():
    joints = (read_sketch(placed(stick_man()), "figures", 0).bones.points - 80) / 240
    for name, places in {
        "pelvis": [(0.51, 0.55)],
        "wrist": [(0.2, 0.2), (0.78, 0.48)],
        "ankle": [(0.33, 1), (0.72, 0.98)],
    }.items():
        found = sorted(joints[np.array(JOINTS) == name].tolist())
        np.testing.assert_allclose(found, places, atol=0.05)


def test_a_joint_is_placed_between_the_cells_of_its_map():
    centres = PATCH * (np.arange(CELLS) + 0.5)
    logits = -((centres[:, None] - 31) ** 2 + (centres - 80.5) ** 2) / (2 * (0.6 * PATCH) ** 2)
    np.testing.assert_allclose(peaks_of(logits)[0], [(80.5, 31)], atol=0.3)


def test_a_huge_ring_gives_a_head_of_natural_size(figures):
    usual, huge = (shape_of(figures, stick_man(head)) for head in (0.08, 0.2))
    assert overlap(usual, huge) > 0.7
    assert not covers(huge, 0.35, -0.02)


def test_the_ground_is_no_limb_and_a_sword_stays_thin(figures):
    plain, shape = (shape_of(figures, stick_man() + more) for more in ([], GROUND + SWORD))
    assert not covers(shape, 0.05, 1.01)
    assert ndimage.label(shape)[1] == 1
    blade = shape & ~ndimage.binary_dilation(plain, iterations=10)
    assert 100 < blade.sum() < 900
    assert ndimage.distance_transform_edt(blade).max() < 5


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_he_may_lie_or_stand_on_his_head(figures, quarters):
    picture = picture_of(stick_man())
    upright, turned = shapebm.complete_sticks(
        figures, [picture, np.rot90(picture, quarters)], seed=0
    )
    assert overlap(np.rot90(upright, quarters), turned) > 0.72


def test_a_figure_that_is_only_begun_gets_its_other_limbs(figures):
    shape = shape_of(figures, [stick_man()[0], stick_man()[1][:2]])
    assert shape[int(80 + 240 * 0.85)].any()


def test_naturalness_lengthens_stubby_legs():
    stubby = [
        np.column_stack([x, np.minimum(y, 0.55 + 0.5 * (y - 0.55))])
        for x, y in map(np.transpose, stick_man())
    ]
    drawn, natural = (read_sketch(placed(stubby), "figures", each).bones for each in (0, 1))
    assert natural.points[:, 1].max() > drawn.points[:, 1].max() + 12


@pytest.mark.parametrize("name", ["horses", "mammals", "animals"])
def test_an_outline_with_a_gap_and_stick_legs_becomes_a_solid_animal(name):
    shape = shape_of(shapebm.load_model(name), CHILDS_HORSE)
    assert covers(shape, 0.58, 0.42)
    assert not covers(shape, 0.58, 0.76)
    assert ndimage.label(shape[int(80 + 240 * 0.72)])[1] >= 2


def test_lines_are_traced_from_ink_and_a_filled_head_becomes_a_ring():
    ink = ndimage.binary_fill_holes(picture_of(stick_man()))
    points = np.concatenate(lines := lines_of_ink(ink))
    assert ink[*points.astype(int).T[::-1]].all()
    assert np.hypot(*(points - (200, 80 + 240 * 0.09)).T).min() > 12
    assert list(map(len, lines_of(figure_of_lines(lines)))) == list(map(len, lines))


def test_two_figures_are_told_apart():
    both = figure_of_lines(placed(stick_man()) + placed(stick_man(), corner=(400, 80)))
    assert [len(lines_of(each)) for each in separate_sketches(both)] == [4, 4]
