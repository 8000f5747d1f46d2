"""The steps of the walk. Each is a few actions that belong together, with random choices."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDockWidget, QWidget

from shapebm_app.ui.services.toolbox import Tool
from tests.sketching.drawings import CHILDS_HORSE, FISH, placed, stick_man
from tests.ui.driver import LEFT, NO_KEYS, RIGHT, pause, wait_for
from tests.ui.walk.answerer import CLASS_NAMES
from tests.ui.walk.effects import CHANGES_MODEL, IMPORTS, Effect
from tests.ui.walk.user import SHIFT

WEIGHTS = {
    "paint": 14,
    "use_a_tool": 20,
    "set_reach": 3,
    "add_layer": 5,
    "select_layer": 5,
    "select": 5,
    "draw_polygon": 2,
    "copy_and_join": 2,
    "undo": 6,
    "command": 40,
    "poke_a_panel": 20,
    "look": 4,
    "wait": 1,
    "adopt_alternative": 1,
    "sketch": 2,
    "pose": 4,
    "attach_prop": 2,
    "animate": 3,
    "edit_clips": 4,
    "export": 1,
    "export_clips": 1,
    "save": 2,
    "import_picture": 3,
    "switch_model": 3,
    "open": 3,
    "annotate": 3,
    "review": 3,
    "export_data_set": 1,
    "inspect": 2,
    "export_figure": 1,
    "train": 0.5,
    "cancel_training": 1,
    "resize": 3,
}
"""How often each method of `Steps` is taken."""

_TINY = {"updates": 60, "filters": 8, "sticks": False}
_MAX_RUNS = 4


class Steps:
    def __init__(self, user, inputs, random):
        self._user, self._window, self._editor = user, user.window, user.editor
        self._inputs, self._random = inputs, random

    def paint(self):
        """A drag with the present tool, which now and then lasts into the next step."""
        choice = self._random.choice
        self._user.drag(
            self._places(self._random.randint(1, 5)),
            button=choice([LEFT, LEFT, RIGHT]),
            keys=choice([NO_KEYS, NO_KEYS, NO_KEYS, SHIFT]),
            release=self._random.random() > 0.1,
        )

    def use_a_tool(self):
        tools = [action for action in self._window.commands.tools.values() if action.isVisible()]
        self._user.trigger(self._random.choice(tools))
        for _ in range(self._random.randint(1, 3)):
            self.paint()
        keys = Qt.Key.Key_Return, Qt.Key.Key_Escape, Qt.Key.Key_Backspace
        self._user.press(self._random.choice(keys))

    def set_reach(self):
        self._user.declare("Set the reach")
        slider = self._window.controls.reach
        slider.setValue(self._random.choice([0, 1, 6, 12, slider.maximum()]))

    def add_layer(self):
        self._user.choose(self._random.choice(["Layer > New Layer", "Layer > Duplicate"]))

    def select_layer(self):
        self._user.declare("Select a layer in the list")
        layers = self._window.layer_panel.list
        layers.setCurrentRow(self._random.randrange(layers.count()))

    def select(self):
        """Lasso something, and give a command that acts on the selection."""
        self._lasso()
        commands = self._window.commands
        on_selection = commands.fill, commands.cut, commands.shuffle, commands.new_details
        self._user.trigger(self._random.choice([*on_selection, commands.clear]))

    def draw_polygon(self):
        self._user.take_tool(Tool.POLYGON)
        corners = self._places(3)
        for corner in corners:
            self._user.drag([corner])
        self._user.drag(corners[:1], keys=self._random.choice([NO_KEYS, SHIFT]))

    def copy_and_join(self):
        self._copy_part_as_layer()
        self._user.choose("Layer > Join to the Layer Below")

    def undo(self):
        for _ in range(self._random.randint(1, 4)):
            self._user.choose(self._random.choice(["Edit > Undo", "Edit > Redo"]))

    def command(self):
        self._any_command("")

    def poke_a_panel(self):
        """A click or a key on anything in a dock, or in a bar beside the canvas."""
        window = self._window
        docks = [dock for dock in window.findChildren(QDockWidget) if dock.isVisible()]
        central = window.centralWidget()
        self._poke(self._random.choice([central, central, window.controls.workspace_bar, *docks]))

    def look(self):
        """Change the workspace, the view or the zoom."""
        self._any_command("View")

    def wait(self):
        """Until all that is derived from the last edit has arrived, such as its alternatives."""
        self._user.let_go()
        self._user.declare("Wait")
        wait_for(lambda: self._window.scheduler.is_idle)

    def adopt_alternative(self):
        self._user.choose("View > Draw")
        self._user.choose(self._random.choice(["Sampler > Shuffle", "Sampler > More Like This"]))
        self.wait()
        self._any_command("Sampler > Adopt Alternative")

    def sketch(self):
        """Draw a creature in lines, on a new canvas or a new layer."""
        self._user.choose("View > Draw")
        self._user.choose(self._random.choice(["File > New", "Layer > New Layer"]))
        self._user.take_tool(Tool.STICKS)
        side = min(self._editor.layer.canvas)
        lines = self._random.choice([stick_man(), CHILDS_HORSE, FISH])
        for line in placed(lines, 0.6 * side, (0.2 * side, 0.2 * side)):
            self._user.drag(line)

    def pose(self):
        """Drag a joint, to pose the shape or to correct its rig."""
        self._user.choose("View > Draw")
        if not self._editor.layer.figure:
            self._user.choose("Figure > Add a Skeleton")
        self._user.take_tool(self._random.choice([Tool.POSE, Tool.POSE, Tool.RIG]))
        if joints := self._editor.layer.figure.joints:
            self._user.drag([self._random.choice(joints), *self._places(2)])

    def attach_prop(self):
        self._user.choose("View > Draw")
        self._random.choice([self._lasso, self._copy_part_as_layer])()
        self._any_command("Animate > Attach")

    def animate(self):
        self._user.choose("View > Draw")
        self._window.animation.motion.menu().aboutToShow.emit()
        self._any_command("Animate > Motion")

    def edit_clips(self):
        self._user.choose("View > Draw")
        if not self._editor.document.keys:
            self._user.choose("Animate > Add Key")
        for _ in range(2):
            self._any_command("Animate")
            self._poke(self._window.timeline)

    def export(self):
        self._user.choose("File > Export")

    def export_clips(self):
        """The dialog offers sheets and animations only if there is a clip."""
        self.animate()
        self.export()

    def save(self):
        self._user.choose(self._random.choice(["File > Save", "File > Save As"]))

    def import_picture(self):
        """Artwork or a sketch, which is opened, dropped or pasted."""
        path, way = self._random.choice(self._inputs.pictures), self._random.randrange(3)
        if way == 0:
            self._user.declare(f"Open {path.name}", Effect.OPENS)
            self._window.files.open(path)
        elif way == 1:
            self._user.declare(f"Drop {path.name}", IMPORTS)
            self._window.open_dropped([path])
        else:
            QGuiApplication.clipboard().setImage(QImage(str(path)))
            self._user.choose("Edit > Paste")

    def switch_model(self):
        self._user.declare("Use another model", CHANGES_MODEL)
        self._window.files.use_model(self._random.choice(self._inputs.models))

    def open(self):
        path = self._random.choice(self._inputs.files())
        effect = CHANGES_MODEL if path.suffix == ".safetensors" else IMPORTS
        self._user.declare(f"Drop a {path.suffix} file", effect)
        self._window.open_dropped([path])

    def annotate(self):
        """Open a photo or a file of objects; then box, cover and name something."""
        self._user.declare("Open a photo or its objects", Effect.OPENS)
        if self._random.random() < 0.5:
            self._window.repair.open_photo(min(self._inputs.photos.iterdir()))
        else:
            self._window.repair.open(self._random.choice(self._inputs.annotations))
        self._box_and_name()
        self._user.take_tool(self._random.choice([Tool.COVER, Tool.FRAME, Tool.POLYGON]))
        self.paint()
        self._any_command("Mask")

    def review(self):
        """Go on with the review that is open, or start one."""
        review = self._window.repair.review
        if not review.is_open:
            self._user.declare("Start a review", Effect.OPENS)
            review.start(self._random.choice([self._inputs.photos, self._inputs.masks]))
            wait_for(lambda: not self._window.tasks.listed)
        self._box_and_name()
        names = "Mask > Accept", "Mask > Accept", "Mask > Skip", "Mask > Previous", "File > Save"
        self._user.choose(self._random.choice(names))

    def export_data_set(self):
        if not self._editor.document.is_of_masks:
            self.review()
        self._user.choose("Mask > Export a Data Set")

    def inspect(self):
        """Look at one of the inspector's views, and play its chain."""
        self._user.choose("View > Inspect")
        self._user.declare("Choose a view of the inspector")
        tabs = self._window.inspecting.dock.panes[0].tabs
        tabs.setCurrentIndex(self._random.randrange(tabs.count()))
        chain = self._window.commands.chain
        for action in self._random.sample([chain.play, chain.half_sweep, chain.noise], 2):
            self._user.trigger(action)

    def export_figure(self):
        self.inspect()
        pause(200)  # for the view to be filled
        self._user.declare("Export from the inspector")
        menu = self._window.inspecting.dock.panes[0].exports
        menu.aboutToShow.emit()
        if actions := [action for action in menu.actions() if not action.isSeparator()]:
            self._random.choice(actions).trigger()

    def train(self):
        self._user.declare("Train")
        training = self._window.training
        training.preview_masks([self._inputs.masks])
        plan = training.preview.plan
        plan.kind.setCurrentIndex(self._random.randrange(plan.kind.count()))
        plan.changes.update(_TINY)
        wait_for(training.preview.train.isEnabled)
        training.preview.train.click()
        for job in training.queue.jobs[:-_MAX_RUNS]:
            training.panel.runs.choose(job)
            training.panel.delete.click()

    def cancel_training(self):
        self._user.declare("Cancel a training")
        self._window.training.show_panel()
        self._window.training.panel.cancel.click()

    def resize(self):
        self._user.declare("Resize the window")
        self._window.resize(self._random.randint(600, 1600), self._random.randint(300, 1000))

    def _any_command(self, start):
        if actions := self._user.usable_commands(start):
            self._user.trigger(self._random.choice(actions))

    def _poke(self, panel):
        canvas = self._window.canvas  # which the other steps use
        widgets = [
            widget
            for widget in panel.findChildren(QWidget)
            if widget.isVisible() and not (widget is canvas or canvas.isAncestorOf(widget))
        ]
        if widgets:
            self._user.poke(self._random.choice(widgets), self._random)

    def _lasso(self):
        self._user.take_tool(Tool.LASSO)
        self._user.drag(self._places(4))

    def _copy_part_as_layer(self):
        self._lasso()
        self._user.choose("Edit > Copy")
        self._user.choose("Edit > Paste")
        self.paint()

    def _box_and_name(self):
        self._user.take_tool(Tool.OBJECT_BOX)
        for _ in range(self._random.randint(1, 2)):
            self._user.drag(self._places(2))
            pause(self._random.choice([0, 300]))
        field = self._window.class_panel.field
        if field.isVisible():
            self._user.declare("Type a class", Effect.ACTIVE)
            field.setText(self._random.choice(CLASS_NAMES))
            QTest.keyClick(field, Qt.Key.Key_Return)
            pause(0)  # the field is read from the event loop

    def _places(self, count):
        """Places on the canvas: on the outline of the active layer, or anywhere, even outside."""
        layer, uniform = self._editor.layer, self._random.uniform
        outline = np.vstack([np.empty((0, 2)), *layer.silhouette.curves])
        height, width = layer.canvas
        places = []
        for _ in range(count):
            x, y, share = uniform(-0.1, 1.1) * width, uniform(-0.1, 1.1) * height, uniform(0, 1)
            if self._random.random() < 0.5 and len(outline):
                x, y = outline[int(share * len(outline))]
            places.append((x, y))
        return places
