"""Training a model for a class, on the masks of that class that a review has accepted."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from shapebm.errors import ShapeBMError
from shapebm_app.document.review.classes import ObjectClass
from shapebm_app.document.review.review import Review
from shapebm_app.tasks.task import Task
from shapebm_app.ui.annotate.review import ReviewCommands
from shapebm_app.ui.services import Services
from shapebm_app.ui.widgets.controls import Offer

if TYPE_CHECKING:
    from shapebm.training.runs.folder import Run
    from shapebm_app.tasks.training import TrainingJob

ENOUGH_MASKS = 20
_MIN_MASKS = 8


class ClassLearning:
    def __init__(self, services: Services, review: ReviewCommands) -> None:
        self._services, self._review = services, review
        self.offer = Offer("Train It", services.dialogs.owner)
        self.start_run: Callable[[Run], TrainingJob] | None = None
        """Starts a training run. The window connects it to the training queue."""
        review.accepted.append(self._consider_offer)
        services.editor.document_replaced.connect(self._withdraw_stale_offer)
        self._offered_in: object = None  # the class list that the offer was made for

    def train(self, chosen: ObjectClass) -> None:
        """Train a model in the background, and then make it the class's model."""
        review = self._review.state
        count = review.accepted_count(chosen.name) if review and self._review.is_open else 0
        if review is None or count < _MIN_MASKS:
            raise ShapeBMError(
                f"a model needs {_MIN_MASKS} accepted masks of {chosen.name}, and better "
                f"{ENOUGH_MASKS}; there are {count}"
            )

        def create() -> "Run":
            from shapebm_app.tasks.class_training import class_run
            from shapebm_app.tasks.training import create_run

            return create_run(*class_run(chosen.name, review.accepted_masks(chosen.name)))

        def start(run: "Run") -> None:
            assert self.start_run
            job = self.start_run(run)
            job.when_trained = partial(self._keep_model, job, review, chosen)

        self._services.tasks.start(Task("Preparing to train", create, start, runs_to_end=True))

    def _consider_offer(self, review: Review) -> None:
        due = (
            each
            for each in review.classes
            if not (each.model or each.was_offered_training)
            and review.accepted_count(each.name) >= ENOUGH_MASKS
        )
        if self.offer.isHidden() and (chosen := next(due, None)):
            self._offered_in = review.classes
            self.offer.make(
                f"You have accepted {review.accepted_count(chosen.name):,} masks of {chosen.name}. "
                "If they are alike in pose and view, a model trained on them completes hidden "
                "parts better. Training takes a few minutes, and you can keep working.",
                partial(self._answer, chosen),
            )

    def _answer(self, chosen: ObjectClass, is_wanted: bool) -> None:
        chosen.was_offered_training = True
        self._services.classes.mark_edited()
        if is_wanted:
            self._services.dialogs.attempt(lambda: self.train(chosen))

    def _withdraw_stale_offer(self) -> None:
        if self._services.classes.list is not self._offered_in:
            self.offer.hide()

    def _keep_model(self, job: "TrainingJob", review: Review, chosen: ObjectClass) -> None:
        def take(path: Path) -> None:
            self._services.dialogs.run_when_idle(
                partial(self._use_model, review, chosen, str(path))
            )

        self._services.tasks.start(Task("Keeping the model", job.add_newest_to_library, take))

    def _use_model(self, review: Review, chosen: ObjectClass, source: str) -> None:
        services, classes = self._services, self._services.classes
        if classes.list is review.classes:
            services.dialogs.attempt(lambda: classes.set_model(chosen.name, source))
        else:
            chosen.model = source
            services.dialogs.attempt(review.save)
        services.notify(f"{chosen.name} now has its own model, {Path(source).stem}.")
