from dataclasses import replace

import numpy as np
import pytest
import torch

import shapebm
from shapebm.inspection.activations import (
    Activations,
    UnitSharing,
    class_selectivity,
    principal_plane,
)
from shapebm.inspection.units import HiddenUnits, forcing_effect
from shapebm.machines.beta_bernoulli import ClassPriors
from shapebm.masks.shape_set import ShapeSet
from shapebm.masks.writers import Table
from shapebm.sampling.evidence import Evidence, LayerEvidence
from tests import exact

ALL_SHAPES = np.array(list(np.ndindex(2, 2, 2, 2)), np.uint8).reshape(-1, 2, 2)


def exact_means(model, shape):
    enumeration = exact.Enumeration(model)
    joint = enumeration.joint(Evidence(LayerEvidence.clamp(shape[None])))
    return joint @ np.hstack([enumeration.hidden, enumeration.top])


def test_features_of_an_rbm_are_its_exact_posterior():
    model = exact.random_model(exact.RBM)
    expected = [exact_means(model, shape) for shape in ALL_SHAPES]
    np.testing.assert_allclose(shapebm.features(model, ALL_SHAPES), expected, atol=1e-6)


def test_features_of_two_layers_are_near_their_posterior_and_split_by_layer():
    model, shape = exact.random_model(exact.TINY, scale=0.5), np.eye(3, dtype=np.uint8)
    both = shapebm.features(model, [shape])
    np.testing.assert_allclose(both[0], exact_means(model, shape), atol=0.01)
    layers = [shapebm.features(model, [shape], layer=layer) for layer in (1, 2)]
    assert [layer.shape for layer in layers] == [(1, 4), (1, 2)]
    np.testing.assert_array_equal(np.hstack(layers), both)


def test_pictures_of_units_are_what_they_add_to_the_pixels(horses):
    units, machine = HiddenUnits(horses), horses.machine()

    def added(hidden):
        return (machine.pixel_logits(hidden[None]) - machine.pixel_bias)[0, 0]

    for unit in 7, 507, 1007, 1999:
        placed = units.picture_on_grid(unit)
        assert np.isfinite(placed).sum() == 18 * 18
        np.testing.assert_allclose(np.nan_to_num(placed), added(torch.eye(2000)[unit]), atol=1e-4)
        assert units.norms[unit] == pytest.approx(np.sqrt(np.nansum(placed**2)), rel=1e-4)
    expected = added(machine.top_weights[:, 3])
    np.testing.assert_allclose(units.picture_on_grid(2003), expected, atol=1e-3)


@pytest.mark.parametrize("unit", range(6))
def test_the_effect_of_forcing_is_near_the_exact_one(unit):
    model, clamps = exact.random_model(exact.TINY, scale=0.6), exact.parse_clamps("1.. ... ..0")
    enumeration, marginals = exact.Enumeration(model), []
    for state in "10":
        text = "." * unit + state + "." * (5 - unit)
        forced = map(exact.parse_unit_clamps, (text[:4], text[4:]))
        joint = enumeration.joint(Evidence(clamps, *forced))
        marginals.append(enumeration.pixel_marginals(joint)[1])
    expected = marginals[0] - marginals[1]
    effect = forcing_effect(model.host_machine(), np.eye(3, dtype=np.uint8), Evidence(clamps), unit)
    assert np.abs(effect - expected).max() < 0.25 * np.abs(expected).max()
    assert effect[0, 0] == effect[2, 2] == 0


def test_activations_give_usage_dead_units_and_examples():
    model = exact.random_model(exact.RBM)
    model.parameters["hidden_bias"][:3] = -30, 30, -10
    model.parameters["filters"][2, 0] = [[20, 0], [0, 0]]
    classes = ["dark" if shape[0, 0] else "light" for shape in ALL_SHAPES]
    measured = Activations.of(model, ShapeSet.from_masks(ALL_SHAPES, (2, 2)).with_classes(classes))
    assert measured.is_dead.tolist() == [True, True, False, False, False]
    np.testing.assert_allclose(measured.usage[:3], [0, 1, 0.5], atol=1e-3)
    np.testing.assert_allclose(measured.usage_by_class[:, 2], [1, 0], atol=1e-3)
    assert measured.shapes[measured.strongest_examples(2, 8), 0, 0].all()
    never, corner = measured.contrasts(np.array([0, 2]))
    np.testing.assert_allclose([never, corner], [np.zeros((2, 2)), [[8 / 9, 0], [0, 0]]], atol=1e-3)
    assert UnitSharing.of(model, measured).selectivity[1:3] == pytest.approx([0, 1], abs=1e-3)


def test_classes_and_units_are_ordered_into_blocks(rng):
    class_group, unit_group = rng.permutation(12) % 3, rng.permutation(30) % 3
    pi = np.float32(0.8 * (class_group[:, None] == unit_group) + rng.uniform(0.01, 0.2, (12, 30)))
    model = exact.random_model(replace(exact.RBM, filters=30))
    priors = ClassPriors(tuple("abcdefghijkl"), (1,) * 12, pi, np.stack([model.mean_shape] * 12))
    sharing = UnitSharing.of(replace(model, kind="bbp-rbm", priors=priors), None)
    rows, columns = class_group[sharing.class_order], unit_group[sharing.unit_order]
    assert rows.tolist() == np.repeat(columns[::10], 4).tolist()
    assert columns.tolist() == np.repeat(columns[::10], 10).tolist()

    first, alike, unlike = sharing.class_order[[0, 1, -1]]
    assert [len(units) for units in sharing.compare(first, alike)] == [0, 10, 0]
    assert [len(units) for units in sharing.compare(first, unlike)] == [10, 0, 10]
    assert class_selectivity(np.float32([[1, 1, 0], [1, 0, 0]])) == pytest.approx([0, 1, 0])


def test_the_map_is_the_plane_of_greatest_variance(rng):
    hidden = rng.normal(size=(200, 2)) * (5, 2)
    axes = np.linalg.qr(rng.normal(size=(40, 2)))[0]
    activations = hidden @ axes.T + rng.normal(0, 0.05, (200, 40))
    places = principal_plane(activations.astype(np.float32))
    assert all(abs(np.corrcoef(places[:, n], hidden[:, n])[0, 1]) > 0.97 for n in (0, 1))
    np.testing.assert_allclose([places.min(), places.max()], [0, 1], atol=1e-5)
    assert principal_plane(np.ones((1, 1), np.float32)).tolist() == [[0.5, 0.5]]


def test_text_that_looks_like_a_formula_stays_text(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", " =d", "\te", 'f,"g"']
    Table(np.full((7, 1), -0.5), ["=x"], {"class": names}).write(tmp_path / "table.csv")
    header, *rows = (tmp_path / "table.csv").read_text().splitlines()
    assert header == "class,'=x"
    assert rows == [*(f"'{name},-0.5" for name in names[:6]), '"f,""g""",-0.5']
