"""Read masks to train on or to inspect. This runs in a process, because parsing holds the GIL."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shapebm.masks.importing import ImportedShapes, import_for_training
from shapebm.masks.options import ReadOptions
from shapebm.masks.synthetic import has_all_figures, write_figures
from shapebm_app import home
from shapebm_app.tasks.reporting import report_progress

_SYNTHETIC_FIGURES = 200  # of each class


@dataclass(frozen=True)
class ImportRequest:
    """Which masks to read, and how. Pass `read` to a `Task` as its work."""

    sources: tuple[Path, ...]
    size: tuple[int, int] = (32, 32)
    pad: bool = False
    options: dict[str, Any] = field(default_factory=dict)  # arguments of `ReadOptions.of`
    keep_parts: bool = True
    # of each class; read late, so that tests can patch it
    figures: int = field(default_factory=lambda: _SYNTHETIC_FIGURES)

    def read(self) -> ImportedShapes:
        """Read the masks. The synthetic data set is generated the first time that it is read."""
        synthetic = home.synthetic_figures()
        if self.sources == (synthetic,) and not has_all_figures(synthetic, self.figures):
            write_figures(synthetic, self.figures, progress=report_progress, may_replace=True)
        return import_for_training(
            self.sources,
            self.size,
            self.pad,
            options=ReadOptions.of(**self.options),
            progress=report_progress,
            keep_parts=self.keep_parts,
            keep_fine=True,
        )
