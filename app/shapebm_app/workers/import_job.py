"""Reading masks for the preview, in a process: parsing would hold the window's GIL for seconds."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapebm.masks.entries import Assumption, Report
from shapebm.masks.importing import Imported, import_for_training
from shapebm.masks.options import ReadOptions
from shapebm.masks.shape_set import ShapeSet
from shapebm.masks.synthetic import are_written, write_figures
from shapebm_app import home
from shapebm_app.workers.scratch_job import ScratchJob

if TYPE_CHECKING:
    from shapebm_app.workers.child import Link

_SYNTHETIC_FIGURES = 200


@dataclass(frozen=True)
class ImportRequest:
    sources: tuple[str, ...]
    size: tuple[int, int] = (32, 32)
    pad: bool = False
    switches: dict[str, Any] = field(default_factory=dict)  # arguments of `ReadOptions.of`
    keep_parts: bool = True


class ImportJob(ScratchJob):
    def __init__(self, request: ImportRequest) -> None:
        super().__init__(__name__, {**asdict(request), "figures": _SYNTHETIC_FIGURES})

    def poll(self) -> Imported | None:
        """The result once it is there. Raises if the masks were refused."""
        if not (message := self.result()):
            return None
        assumed = Counter({Assumption[name]: n for name, n in message["assumed"].items()})
        report = Report(**message["report"], assumptions=assumed)
        return Imported(ShapeSet.load(self.output), message["names"], message["classes"], report)


def work(
    link: "Link",
    sources: list[str],
    size: tuple[int, int],
    pad: bool,
    switches: dict[str, Any],
    keep_parts: bool,
    figures: int,
    output: str,
) -> dict[str, Any]:
    """In the child. The synthetic set is written on first use, with `figures` of each class."""
    paths, synthetic = [Path(source) for source in sources], home.synthetic_figures()
    if paths == [synthetic] and not are_written(synthetic, figures):
        write_figures(synthetic, figures, progress=link.progress)
    imported = import_for_training(
        paths,
        (size[0], size[1]),
        pad,
        switches=ReadOptions.of(**switches),
        progress=link.progress,
        keep_parts=keep_parts,
    )
    imported.shapes.save(Path(output))
    report = dict(vars(imported.report))
    assumed = {assumption.name: count for assumption, count in report.pop("assumptions").items()}
    return {
        "names": imported.names,
        "classes": imported.classes,
        "report": report,
        "assumed": assumed,
    }
