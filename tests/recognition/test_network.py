import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.svm import LinearSVC

import shapebm
from shapebm import ShapeBMError
from shapebm.evaluation.studies.photo_recognition import PHOTO_METHODS
from shapebm.recognition import svm
from shapebm.recognition.inference import photo_features
from shapebm.recognition.localisation import Scan
from shapebm.recognition.network import network_tensors
from shapebm.recognition.vocabulary import word_counts
from shapebm.training.runs.folder import PhotoRun, open_run
from tests.recognition.synthetic import striped, tiny_plan, topics, train_network
from tests.training.tiny_runs import train_run

STORED = Path(__file__).parents[1] / "stored"


def accuracy(network):
    unseen = topics(seed=1)
    return np.mean(network.classify(photo_features(network, unseen.histograms)) == unseen.classes)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("method", PHOTO_METHODS)
def test_every_method_learns_features_that_tell_classes_apart(method, device):
    network = train_network(topics(), device, **PHOTO_METHODS[method])
    assert accuracy(network) > 0.9
    rows = {"Single-task BBP-RBM": 1, "Multi-task BBP-RBM": 3}.get(method)
    assert (None if network.pi is None else len(network.pi)) == rows


def test_a_class_selects_the_units_that_it_turns_on():
    photos = topics(300)
    network = train_network(photos, layers=1, updates=300, batch=50, learning_rate=0.02)
    features = photo_features(network, photos.histograms)
    activity = np.stack([features[photos.classes == name].mean(axis=0) for name in network.classes])
    assert np.corrcoef(activity.ravel(), network.pi.ravel())[0, 1] > 0.7


def test_features_are_every_layer_with_pi_at_one():
    network, histograms = train_network(topics()), topics(5).histograms
    counts, first = word_counts(histograms["words"], True).astype(float), network.first["words"]
    bias = counts.sum(axis=2, keepdims=True) * first.hidden_bias
    layers = [expit(np.einsum("nrw,ruw->nru", counts, first.weights) + bias).reshape(5, -1)]
    for bank in network.upper:
        layers.append(expit(layers[-1] @ bank.weights[0].T + bank.hidden_bias))
    np.testing.assert_allclose(photo_features(network, histograms), np.hstack(layers), atol=1e-4)
    assert network.layer_sizes == [12, 8, 4]


def test_a_run_that_stops_within_and_between_layers_ends_with_the_same_weights(tmp_path):
    whole, broken = (PhotoRun(tmp_path / n, "tiny", tiny_plan(), 3, device="cpu") for n in "ab")
    for run in whole, broken:
        run.create(topics())
    for stop_at in 7, 20, 21, 53:
        early, _ = train_run(open_run(broken.folder), stop_at)
        assert broken.progress().updates_done == stop_at
    with pytest.raises(ShapeBMError, match="no classifier until"):
        accuracy(early)
    np.testing.assert_equal(
        network_tensors(train_run(broken)[0]), network_tensors(train_run(whole)[0])
    )


def test_stored_files_of_the_first_version_open(tmp_path):
    assert accuracy(shapebm.load_photo_network(STORED / "network-1.safetensors")) > 0.9
    run = open_run(shutil.copytree(STORED / "photo-run-1.run", tmp_path / "copy.run"))
    assert run.progress().updates_done == 30
    assert accuracy(train_run(run)[0]) > 0.9


def test_a_saved_network_recognises_new_photos(network_file, photos):
    found = shapebm.recognise(shapebm.load_photo_network(network_file), photos, split="test")
    assert found.classes == [name.split("/")[1] for name in found.names]
    assert found.features.shape == (4, 7 * 14 + 8 + 4)


def test_what_cannot_work_is_refused(network_file, photos):
    with pytest.raises(ShapeBMError, match="photo network"):
        shapebm.load_model(network_file)
    with pytest.raises(ShapeBMError, match="not a shapebm-photo-network file"):
        shapebm.load_photo_network(STORED / "model-3.safetensors")
    with pytest.raises(ShapeBMError, match="imported histograms"):
        shapebm.recognise(train_network(topics()), photos)
    with pytest.raises(ShapeBMError, match="two classes"):
        train_network(topics().select(slice(0, None, 3)))
    with pytest.raises(ShapeBMError, match="diverged"):
        train_network(topics(), learning_rate=500)
    with pytest.raises(ShapeBMError, match="weights"):
        train_network(topics(), second_units=100_000, third_units=100_000)


def test_the_svm_is_scikit_learns_with_and_without_class_weights(rng):
    features = rng.normal(size=(150, 8)).astype(np.float32)
    classes = (features[:, :3] + rng.normal(size=(150, 3)) + [1, 0, 0]).argmax(axis=1)
    targets = torch.from_numpy(classes[:, None] == np.arange(3))
    ours = svm.solve_svms(torch.from_numpy(features), targets, 0.3, torch.zeros(3, 9))
    for task, weight in enumerate(svm.positive_weights(targets).tolist()):
        theirs = LinearSVC(C=0.3, class_weight={True: weight}).fit(features, targets[:, task])
        np.testing.assert_allclose(ours[task], [*theirs.coef_[0], *theirs.intercept_], atol=0.02)
    costs = 0.02, 0.5
    for cost, plain in zip(costs, svm.fit_each_cost(features, classes, costs), strict=True):
        theirs = LinearSVC(C=cost).fit(features, classes)
        np.testing.assert_allclose(plain.weights, theirs.coef_, atol=0.02)
        np.testing.assert_allclose(plain.bias, theirs.intercept_, atol=0.02)


@pytest.mark.slow
def test_boxes_find_the_part_of_a_scene_that_a_feature_stands_for(network_file, photos):
    network = shapebm.load_photo_network(network_file)
    found = shapebm.recognise(network, photos)
    is_blue = np.array(found.classes) == "rungs"
    lead = found.features[is_blue].mean(axis=0) - found.features[~is_blue].mean(axis=0)
    feature = np.where(["colour whole" in n for n in network.feature_names], lead, 0).argmax()
    scene = striped("bars", size=(150, 30))
    scene.paste(striped("rungs", size=(40, 30)), (100, 0))
    best, *others = Scan.of(network, scene).boxes(feature)
    assert 0.62 < best.left < best.right < 0.97
    assert [box.probability <= best.probability for box in others] == [True, True]
