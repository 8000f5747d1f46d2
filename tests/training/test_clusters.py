"""The clusters of training shapes from which free chains start."""

from dataclasses import replace

import numpy as np
import pytest

import shapebm
from shapebm import ShapeBMError
from shapebm.clusters import Clusters, cluster_shapes
from tests.training.tiny_runs import TINY


def bars(count, is_upright):
    """Different bars along the left or the top edge."""
    shapes = np.zeros((count, 12, 12), np.uint8)
    for number, shape in enumerate(shapes):
        shape[:, :3] = shape[number, 3] = 1
    return shapes if is_upright else shapes.swapaxes(1, 2)


@pytest.fixture
def clusters():
    """Three quarters are upright."""
    return cluster_shapes(np.concatenate([bars(9, True), bars(3, False)]), 2, most=2)


def upright_share(means):
    return (means[:, 1, -1, 0] > 0.5).mean()


def test_each_kind_is_drawn_as_often_as_it_came(clusters, rng):
    assert sorted(clusters.shares) == [0.25, 0.75]
    assert upright_share(clusters.draw(4000, rng)) == pytest.approx(0.75, abs=0.03)


def test_clamps_choose_the_cluster_that_fits_them(clusters, rng):
    allowed = np.ones((2, 12, 12), bool)
    allowed[0, :2, 6:] = False
    assert upright_share(clusters.draw(200, rng, allowed)) == 0


def test_no_mean_is_a_training_shape():
    lone = np.zeros((5, 12, 12), np.uint8)
    lone[:, 6:, 6:] = 1
    shapes = np.concatenate([bars(8, True), bars(8, False), lone])
    means = cluster_shapes(shapes, 2, most=64).means[:, 1]
    assert np.abs(means[:, None] - shapes).max(axis=(2, 3)).min() > 0.1


def test_a_pose_that_comes_only_once_is_kept():
    shapes = np.concatenate([bars(11, True), bars(1, False)])
    clusters = cluster_shapes(shapes, 2, most=64)
    has_top_bar = clusters.means[:, 1, 0, -1] > 0.4
    assert clusters.shares[has_top_bar].sum() == pytest.approx(1 / 12)


@pytest.mark.parametrize("shapes", [bars(7, True), bars(1, True).repeat(50, axis=0)])
def test_few_different_shapes_make_no_clusters(shapes):
    assert cluster_shapes(shapes, 2, most=64) is None


@pytest.mark.parametrize(("preset", "has_clusters"), [("quick", True), ("paper", False)])
def test_a_trained_model_keeps_its_clusters_in_its_file(preset, has_clusters, tmp_path):
    masks = np.concatenate([bars(8, True), bars(8, False)])
    model = shapebm.train(masks, preset=preset, updates=5, settings=TINY, sticks=False, seed=0)
    shapebm.save_model(model, tmp_path / "bars")
    read = shapebm.load_model(tmp_path / "bars").clusters
    assert (read is not None) == has_clusters
    if has_clusters:
        np.testing.assert_equal(vars(read), vars(model.clusters))


def test_samples_keep_the_pose_of_their_cluster():
    figures = shapebm.load_model("figures")
    for means in figures.clusters.means[:3, None]:
        model = replace(figures, clusters=Clusters(np.ones(1, np.float32), means))
        drawn = shapebm.sample(model, 16, seed=0, device="cpu").mean(axis=0)
        own, usual = (np.abs(drawn - each[1]).sum() for each in (means[0], figures.mean_shape))
        assert own < 0.8 * usual


@pytest.mark.parametrize("shares", [[1, 0], [1, np.nan], [1]])
def test_unsound_shares_are_refused(clusters, shares):
    with pytest.raises(ShapeBMError, match="clusters"):
        replace(clusters, shares=np.array(shares, np.float32))
