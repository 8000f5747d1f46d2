import csv
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

import shapebm
from shapebm.machines.beta_bernoulli import selection_field
from shapebm_app.document.storage.files import new_document, open_document
from shapebm_app.ui.inspector import subject
from shapebm_app.ui.widgets.painting import weight_colours
from tests import exact
from tests.figures import brackets, sides_of
from tests.training.tiny_runs import tiny_run, train_run
from tests.ui.driver import LEFT, NO_KEYS, TAG, rgb
from tests.ui.inspecting import export, loaded, pick

NAMES = {"left": "=left", "right": f"{TAG}right $x$"}


@pytest.fixture(autouse=True)
def _few_samples(monkeypatch):
    monkeypatch.setattr(subject, "_SAMPLES", 24)


@pytest.fixture(scope="module")
def two_classes(tmp_path_factory):
    shapes, path = brackets(60), tmp_path_factory.mktemp("model") / "brackets.safetensors"
    settings = {"filters": 30, "batch": 30, "learning_rate": 0.01, "first_hidden_bias": -2}
    options = {"size": (12, 12), "preset": "quick", "updates": 400, "sticks": False, "seed": 0}
    classes = [NAMES[side] for side in sides_of(shapes)]
    model = shapebm.train(shapes, kind="bbp-rbm", classes=classes, settings=settings, **options)
    model.parameters["hidden_bias"][29] = -50  # a dead unit
    shapebm.save_model(model, path)
    return str(path)


@pytest.fixture
def teacher(open_window, two_classes):
    driver = open_window(new_document(two_classes))
    driver.settle()
    return driver


def inspect(user):
    user.press("Ctrl+I")
    pane = user.window.inspecting.dock.panes[0]
    pane.tabs.setCurrentWidget(pane.filters)
    return loaded(user, pane)


def click_filter(grid, place):
    middle = grid.box_of(place).center() - QPoint(0, grid.verticalScrollBar().value())
    QTest.mouseClick(grid.viewport(), LEFT, NO_KEYS, middle)


def read_csv(path):
    return list(csv.reader(path.read_text(encoding="utf-8").splitlines()))


def side_on_show(user):
    user.settle()
    row = user.shape[len(user.shape) // 2]
    return "left" if np.flatnonzero(row).mean() < len(row) / 2 else "right"


def test_choosing_a_class_steers_the_shape_and_is_undone_and_saved(teacher, tmp_path):
    box = teacher.window.constraints.classes
    for side in "left", "right":
        pick(box, NAMES[side])
        assert side_on_show(teacher) == side
    teacher.press("Ctrl+Z")
    assert (box.currentText(), side_on_show(teacher)) == ("=left", "left")
    teacher.window.files.save_to(tmp_path / "work.shapebm")
    assert open_document(tmp_path / "work.shapebm").document.layer.constraints.class_name == "=left"
    teacher.window.files.use_model("horses")
    teacher.settle()
    assert not teacher.window.constraints.isVisible()


def test_the_grid_sorts_thins_and_marks_dead_units(teacher):
    pane = inspect(teacher)
    view, subject = pane.filters, pane.inspection.subject
    pick(view.measures, "By class")
    pick(view.classes, "=left")
    pi = subject.model.given_class("=left").pi[0]
    assert pi[view.grid.order].tolist() == sorted(pi, reverse=True)
    view.least.setValue(50)
    assert set(view.grid.order) == set(np.flatnonzero(pi >= 0.5))
    assert 0 < len(view.grid.order) < 30

    pick(view.measures, "By usage")
    view.reverse.click()
    assert view.grid.order[0] == 29
    pick(view.which, "Dead")
    assert view.grid.order.tolist() == sorted(
        np.flatnonzero(subject.is_dead), key=subject.survey.usage.__getitem__
    )
    click_filter(view.grid, 0)
    assert pane.unit.title.text() == "h1_29, dead"


def test_filters_are_weights_over_their_class_and_other_pictures_say_what_they_are(teacher):
    pane = inspect(teacher)
    view, model = pane.filters, teacher.editor.model
    np.testing.assert_array_equal(view.layer.pictures, model.parameters["filters"][:, 0])
    assert view.meaning.text() == "Weights, over the mean shape of the class"
    for name, lead in zip(model.classes, model.pi - model.pi[::-1], strict=True):
        pick(view.classes, name)
        assert (lead[view.grid.order[:3]] > 0).all()
        np.testing.assert_allclose(
            view.layer.backdrops[0], model.given_class(name).mean_shape[1], atol=1e-6
        )
    pick(view.layers, "Units, by the data")
    assert view.meaning.text().startswith("Not weights")


def test_filters_are_drawn_unblurred_on_one_scale_around_zero(open_window, tmp_path):
    model = exact.random_model(replace(exact.RBM, filters=4000), scale=0)
    model.parameters["filters"][:50, 0] = [[2, 0], [-2, 0]]
    model.parameters["filters"][3999, 0] = [[0, 1], [0, 0]]
    shapebm.save_model(model, tmp_path / "wide.safetensors")
    user = open_window(new_document(str(tmp_path / "wide.safetensors")))
    view = inspect(user).filters
    screen, colours = rgb(view.grid.viewport().grab().toImage()), weight_colours()
    box = view.grid.box_of(0)
    tile = screen[box.top() : box.bottom() + 1, box.left() : box.right() + 1].astype(int) @ [
        65536,
        256,
        1,
    ]
    expected = np.array([[colours[254], colours[127]], [colours[0], colours[127]]]) & 0xFFFFFF
    np.testing.assert_array_equal(tile[:50], np.kron(expected, np.ones((35, 35), int))[:50])
    assert view.colour_bar.labels == ("\u22122", "0", "+2")

    view.inspection.choose_unit(3998)
    assert view.grid.verticalScrollBar().value() == view.grid.verticalScrollBar().maximum() > 0
    QTest.keyClick(view.grid, Qt.Key.Key_Left)
    assert view.inspection.unit == 3997


def test_units_light_up_with_the_librarys_numbers_as_the_user_paints(user):
    pane = inspect(user)
    before = pane.inspection.live
    user.drag(user.at(4, 14), user.at(4, 28))
    user.settle()
    expected = shapebm.features(user.editor.model, [user.chain])[0]
    user.wait_until(lambda: np.array_equal(pane.inspection.live, expected))
    assert np.abs(expected - before).max() > 0.5
    pick(pane.filters.measures, "By activation")
    best = (
        np.where(pane.inspection.subject.is_dead, -1, expected)[:2000].reshape(4, 500).max(axis=0)
    )
    order = pane.filters.grid.order
    assert (np.diff(best[order]) <= 0).all()
    user.press("S")
    user.wait_until(lambda: not np.array_equal(pane.inspection.live, expected))
    np.testing.assert_array_equal(pane.filters.grid.order, order)
    pane.filters.resort.click()
    assert (pane.filters.grid.order != order).any()


def test_a_shared_filter_shows_its_four_places_and_one_on_the_canvas(user):
    pane, plain = inspect(user), user.screen()
    click_filter(pane.filters.grid, 0)
    number, places = pane.filters.grid.order[0], pane.unit.places
    pane.unit.tabs.setCurrentWidget(places)
    QTest.mouseClick(places, LEFT, NO_KEYS, places.cells()[3].center().toPoint())
    assert (pane.inspection.unit, len(places.tiles)) == (1500 + number, 4)
    assert (user.canvas.spotlight[:14] == 255).all()
    assert (user.canvas.spotlight[14:, 14:] != 255).all()
    assert user.screen().shape != plain.shape or (user.screen() != plain).any()
    user.press("Ctrl+I")
    assert user.canvas.spotlight is None


@pytest.mark.parametrize(("unit", "layer", "place"), [(700, "hidden", 700), (2005, "top", 5)])
def test_forcing_a_unit_holds_it_in_every_chain_until_undone(user, unit, layer, place):
    pane = inspect(user)
    pane.inspection.choose_unit(unit)
    for on in True, False:
        pane.unit.force[on].click()
        user.editor.finish()
        user.wait_updates(2)
        assert (getattr(user.sampling.chain.state, layer)[:, place] == on).all()
    pane.unit.tabs.setCurrentIndex(pane.unit.tabs.count() - 1)
    assert "pixels" in pane.unit.effect_size.text()
    assert user.window.constraints.forced.text() == "1 hidden unit is forced"
    user.press("Ctrl+Z")
    assert pane.unit.force[True].isChecked()
    user.window.constraints.free.click()
    assert (pane.inspection.forced, user.window.constraints.isVisible()) == ({}, False)


def test_the_heat_map_and_the_comparison_choose_units_for_the_grid(teacher):
    pane = inspect(teacher)
    sharing = pane.inspection.subject.sharing
    pane.tabs.setCurrentWidget(pane.heat_map)
    plot = pane.heat_map.plot
    teacher.wait_until(lambda: plot.getViewBox().width() > 100)
    pane.heat_map.choose_at(plot.getViewBox().mapViewToScene(QPointF(3.5, 1.5)))
    row, unit = sharing.class_order[1], sharing.unit_order[3]
    assert (pane.inspection.class_row, pane.inspection.unit) == (row, unit)
    assert pane.heat_map.image.image[1, 3] == pane.inspection.subject.model.pi[row, unit]

    pane.tabs.setCurrentWidget(pane.two_classes)
    for grid, units in zip(pane.two_classes.grids, sharing.compare(row, 1 - row), strict=True):
        np.testing.assert_array_equal(grid.order, units)
    click_filter(pane.two_classes.grids[2], 0)
    unit = pane.inspection.unit
    assert sharing.values[row, unit] < 0.3 < sharing.values[1 - row, unit]
    assert pane.unit.classes.topLevelItem(0).text(0) == sharing.names[1 - row]
    pane.tabs.setCurrentWidget(pane.filters)
    assert pane.filters.grid.chosen == unit


def test_a_click_on_the_map_loads_that_shape_of_the_open_data(teacher, tmp_path):
    shapes = brackets(10, seed=3)
    for number, (shape, side) in enumerate(zip(shapes, sides_of(shapes), strict=True)):
        (tmp_path / "own" / NAMES[side]).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "own" / NAMES[side] / f"{number}.npy", shape)
    pane = inspect(teacher)
    teacher.answering(pane.open_folder, tmp_path / "own")
    teacher.wait_until(lambda: pane.loader.data_title == "10 shapes of own")
    teacher.drag(teacher.at(6, 6))
    pane.tabs.setCurrentWidget(pane.map)
    assert {pane.map.legend.item(row).text() for row in (1, 2)} == set(NAMES.values())
    survey = pane.inspection.subject.survey
    QTest.mouseClick(pane.map.map, LEFT, NO_KEYS, QPointF(*pane.map.map.points()[0]).toPoint())
    teacher.settle()
    np.testing.assert_array_equal(teacher.chain, survey.shapes[0])
    assert teacher.window.constraints.classes.currentText() == survey.class_names[survey.classes[0]]
    teacher.press("Ctrl+Z")
    assert teacher.editor.layer.paint

    (tmp_path / "empty").mkdir()
    teacher.answering(pane.open_folder, tmp_path / "empty")
    teacher.wait_until(lambda: "holds no masks" in pane.status.text())


@pytest.mark.slow
def test_every_view_exports_its_picture_and_its_numbers(teacher, tmp_path):
    pane = inspect(teacher)
    subject, tables = pane.inspection.subject, []
    pane.inspection.choose_unit(0)
    for tab in range(pane.tabs.count()):
        pane.tabs.setCurrentIndex(tab)
        teacher.wait_until(pane.view.table)
        picture = Image.open(export(teacher, pane, "This View as PNG", tmp_path / f"{tab}.png"))
        assert len(np.unique(picture)) > 20
        is_blank = (np.array(picture) == 255).all(axis=2)
        assert is_blank[[0, -1]].all(), "nothing is cut off"
        assert is_blank[:, [0, -1]].all()
        tables.append(
            read_csv(export(teacher, pane, "This View's Numbers as CSV", tmp_path / f"{tab}.csv"))
        )
    unit = ElementTree.parse(export(teacher, pane, "This Unit as SVG", tmp_path / "unit.svg"))
    assert set(NAMES.values()) <= set(unit.getroot().itertext())
    pdf = export(teacher, pane, "This View as PDF", tmp_path / "map.pdf").read_bytes()
    assert pdf.startswith(b"%PDF")
    energies, filters, guess, heat_map, two, places = tables
    assert (energies[0], guess[0]) == (["sweep", "energy"], ["class", "probability"])
    assert (len(filters), filters[0][:2]) == (31, ["unit", "Norm"])
    assert [row[0] for row in heat_map] == ["class", NAMES["right"], "'=left"]
    np.testing.assert_array_equal(np.float32([row[1:] for row in heat_map[1:]]), subject.model.pi)
    assert (set(two[0]), places[0]) == ({"unit", NAMES["right"], "'=left"}, ["class", "x", "y"])
    features = np.load(export(teacher, pane, "Features of the Data Set as NPY", tmp_path / "f.npy"))
    np.testing.assert_array_equal(features, shapebm.features(subject.model, subject.survey.shapes))
    weights = np.load(export(teacher, pane, "The Filters' Pixels as NPY", tmp_path / "w.npy"))
    np.testing.assert_array_equal(weights, subject.model.parameters["filters"][:, 0])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["shapebm", "rbm", "sparse-rbm", "bbp-rbm"])
def test_a_run_is_followed_beside_the_editors_model_with_a_slider(user, tmp_path, kind):
    run = tiny_run(tmp_path / "mine.run", kind=kind, updates=50, sticks=False)
    train_run(run, stop_at=25)
    first, dock, training = inspect(user), user.window.inspecting.dock, user.window.training
    training.open_run(run.folder)
    training.panel.inspect.click()
    dock.side_by_side.click()
    second = loaded(user, dock.panes[1])

    def updates():
        return subject.updates_of(loaded(user, first).inspection.subject.model)

    assert (updates(), second.inspection.subject.model) == (25, user.editor.model)
    first.inspection.choose_unit(3)
    assert not first.unit.force[True].isEnabled()

    train_run(run)
    training.queue.jobs[0].progress = run.progress()
    training.queue._advance()
    assert (updates(), first.checkpoints.maximum()) == (50, 2)
    first.checkpoints.setValue(0)
    assert (updates(), first.inspection.unit) == (0, 3)
    assert not first.inspection.subject.units.norms.any()
    for tab in range(first.tabs.count()):
        first.tabs.setCurrentIndex(tab)
        if first.view is not first.naming:
            assert first.view.table() is not None


def test_a_model_that_cannot_be_opened_is_explained(user, tmp_path):
    (tmp_path / "bad.safetensors").write_text("?")
    pane = inspect(user)
    pane.inspection.choose_unit(1)
    user.answering(lambda: pick(pane.source, "A model file\u2026"), tmp_path / "bad.safetensors")
    assert "damaged" in loaded(user, pane).status.text()
    assert (len(pane.filters.grid.order), pane.unit.isVisible()) == (0, False)
    pick(pane.source, "horses")
    user.wait_until(lambda: len(pane.filters.grid.order) == 500)


def test_the_drawing_is_named_live_and_a_click_completes_it_so(teacher):
    pane, bar = inspect(teacher), teacher.window.constraints
    pane.tabs.setCurrentWidget(view := pane.naming)
    for side, column in ("left", 0), ("right", 11):
        pick(bar.classes, NAMES["right" if side == "left" else "left"])
        teacher.press("Del")
        corners = (0, 11 - column), (0, column), (11, column), (11, 11 - column)
        teacher.drag(*(teacher.at(*each) for each in corners))
        teacher.finish_drawing()
        guess, best = view.guesser.guess, view.classes.topLevelItem(0)
        assert (guess.is_of_strokes, best.text(0)) == (True, NAMES[side])
        assert bar.guesses[0].text().startswith(NAMES[side])
        numbers = shapebm.class_probabilities(guess.model, [guess.shape])[0]
        np.testing.assert_array_equal(guess.probabilities, numbers)
        assert len(view.strips[0].tiles)
        view.classes.itemClicked.emit(best, 0) if side == "left" else bar.guesses[0].click()
        assert teacher.editor.layer.constraints.class_name == NAMES[side]


def test_a_classs_units_are_forced_together_and_two_classes_blend(teacher, tmp_path):
    pane, bar, model = inspect(teacher), teacher.window.constraints, teacher.editor.model
    pane.tabs.setCurrentWidget(pane.heat_map)
    pane.heat_map.force.menu().actions()[0].trigger()
    used = np.flatnonzero(model.pi[pane.inspection.class_row] > 0.3)
    teacher.editor.finish()
    teacher.wait_updates(2)
    assert pane.inspection.forced == dict.fromkeys(used.tolist(), False)
    assert not teacher.sampling.chain.state.hidden[:, used].any()
    teacher.press("Ctrl+Z")

    pick(bar.classes, NAMES["left"])
    bar.blend.setValue(5)
    teacher.settle()
    left, right = (model.given_class(NAMES[side]).pi[0] for side in ("left", "right"))
    field = teacher.sampling.conditioning.evidence.hidden.field[0, 1] + selection_field(
        model.priors.mean_pi
    )
    np.testing.assert_allclose(field, selection_field(0.75 * left + 0.25 * right), atol=1e-4)
    bar.blend.setValue(20)
    assert side_on_show(teacher) == "right"
    teacher.window.files.save_to(tmp_path / "work.shapebm")
    assert open_document(tmp_path / "work.shapebm").document.layer.constraints.blend == 1
