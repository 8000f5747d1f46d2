import pytest

from shapebm_app import library
from tests.recognition.synthetic import TINY, striped
from tests.ui.driver import drop, set_settings


@pytest.fixture
def user(user):
    return user


@pytest.mark.slow
def test_from_a_folder_of_photos_to_what_a_feature_means(user, photos, tmp_path):
    def train(dialog):
        user.wait_until(dialog.train.isEnabled)
        assert dialog.summary.text() == "10 photos of 2 classes to learn from"
        set_settings(user, dialog, **TINY)
        dialog.train.click()

    user.answering(user.window.training.choose_photos, photos, train)
    user.wait_until(lambda: "is trained" in user.window.notices.label.text())
    assert len(library.own_networks()) == 1
    user.window.training.panel.inspect.click()
    dock = user.window.inspecting.photo_dock
    model = dock.model
    user.wait_until(lambda: model.network)
    drop(user, photos / "train.csv", photos / "test.csv", on=dock)
    striped("bars", size=(120, 20)).save(tmp_path / "scene.png")
    user.wait_until(lambda: model.matches)
    assert "1.00 on the test split" in dock.attribute_list.summary.text()
    assert dock.title.text().endswith("red")
    user.finish_tasks()
    assert ["/bars/" in name for name in dock.crops.images][:5] == [True] * 5

    drop(user, tmp_path / "scene.png", on=dock)
    user.wait_until(lambda: dock.scene.boxes)
    assert dock.scene.boxes == model.scan.boxes(model.feature)
    (tmp_path / "torn.png").write_text("?")
    drop(user, tmp_path / "torn.png", on=dock)
    user.wait_until(lambda: "torn.png" in user.window.notices.label.text())
    assert dock.scene.boxes


def test_a_dropped_network_shows_its_pi_without_any_photos(user, network_file):
    drop(user, network_file)
    user.finish_tasks()
    dock = user.window.inspecting.photo_dock
    assert (dock.isVisible(), dock.status.text()) == (True, "network: 110 features")
    dock.feature_list.layer.setCurrentText("Layer 3")
    dock.feature_list.layer.activated.emit(3)
    assert dock.feature_list.table.topLevelItemCount() == 4
    assert dock.title.text().startswith("Strongest crops of h3")
