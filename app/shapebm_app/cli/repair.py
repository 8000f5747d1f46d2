"""`shapebm repair`, which fills holes in masks, and `shapebm audit`, which finds damage."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from shapebm.errors import ShapeBMError
from shapebm.storage.files import check_unchanged, content_digest, write_atomically
from shapebm.storage.outputs import OutputFiles
from shapebm_app.cli.options import (
    DeviceOption,
    Invert,
    ModelClass,
    ModelOption,
    Seed,
    open_model,
    output_option,
)
from shapebm_app.cli.outputs import SOME_FAILED, check_output, input_files, progress_bar
from shapebm_app.cli.wildcards import files_of, refuse_wildcard_after

if TYPE_CHECKING:
    from shapebm.arrays import Labels
    from shapebm.masks.editable.base import EditableFile
    from shapebm.masks.sources import SourceFile

_Masks = Annotated[
    list[Path],
    Argument(metavar="MASKS...", help="Pictures, .npy, COCO, LabelMe or YOLO files, or folders."),
]
_ObjectLabel = Annotated[
    str | None,
    Option(
        "--label",
        metavar="LABEL",
        help="Which object to use: its pixel value, #rrggbb colour or name. `all` takes every "
        "label as one shape.",
    ),
]
_PRINTED_ROWS = 10  # of an audit whose whole ranking goes to a file

_log = logging.getLogger(__name__)


def repair_command(
    masks: _Masks,
    free: Annotated[
        Path,
        Option(
            "--free",
            metavar="FREE",
            help="The holes to fill, as non-zero pixels: one mask for all, a stack in order, or "
            "a folder matched by name.",
        ),
    ],
    output: Annotated[Path, output_option("OUT", "A file, or a folder if OUT has no extension.")],
    model: ModelOption = "anything",
    class_name: ModelClass = None,
    label: _ObjectLabel = None,
    sample: Annotated[
        bool,
        Option("--sample", help="Write one sampled completion instead of the consensus of many."),
    ] = False,
    detail: Annotated[
        bool, Option("--detail/--no-detail", help="Use the model's detail network, if it has one.")
    ] = True,
    photos: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            help="The folder of the masks' photos, if they are not found automatically.",
        ),
    ] = None,
    uses_photos: Annotated[
        bool,
        Option(
            "--photo/--no-photo", help="Use a mask's photo, if one is found, to help fill the hole."
        ),
    ] = True,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Allow the output to replace the input MASKS.")
    ] = False,
    invert: Invert = None,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Fill holes in masks of any size.

    Only the pixels marked by --free change. Each file keeps its encoding, unless OUT is a file of
    another format.
    """
    import numpy as np

    from shapebm.masks.datasets import log_report
    from shapebm.masks.editable import editable_files, folder_opener
    from shapebm.masks.editable.pixels import GUESSED_SHAPES
    from shapebm.masks.entries import NoMasksError, ReadReport, examples
    from shapebm.repair.batch import HoleMasks, PhotoEvidence, repair_files
    from shapebm.repair.inpaint import Inpainter

    loaded, report = open_model(model, class_name), ReadReport()
    refuse_wildcard_after("--free", free, masks)
    members = files_of(masks, partial(editable_files, report=report))
    holes = HoleMasks(free)
    other_inputs = input_files([free, photos] if photos else [free])
    writer = _Writer(output, members, other_inputs, overwrite)
    if not detail:
        loaded = replace(loaded, detail=None)
    inpainter = Inpainter.for_device(device, loaded, max(len(members), len(holes)))
    rng, failures = np.random.default_rng(seed), 0
    open_file = folder_opener(members, invert, label)
    evidence = PhotoEvidence(loaded, photos) if uses_photos else None
    repairs = repair_files(members, open_file, holes, inpainter, label, rng, sample, evidence)
    with progress_bar("Repairing") as progress:
        for done, (member, outcome) in enumerate(zip(members, repairs, strict=True), start=1):
            try:
                if outcome.error:
                    raise outcome.error
                assert outcome.file
                if len(members) == 1:
                    holes.check_all_taken()
                writer.add(member, outcome.file, outcome.shapes)
                report.add_mask(outcome.file.assumptions & GUESSED_SHAPES)
            except ShapeBMError as error:
                problem = str(error)
                if member.name not in problem:
                    problem = f"cannot repair {member.name}: {problem}"
                if len(members) == 1 or holes.is_in_order or writer.is_one_file:
                    raise ShapeBMError(problem) from error
                if not isinstance(error, NoMasksError):
                    _log.warning("%s", problem)
                    failures += 1
            progress(done, len(members))
    holes.check_all_taken()
    writer.finish()
    log_report(report)
    if evidence and photos and (missing := evidence.missing):
        _log.warning("%d masks have no photo in %s (%s)", len(missing), photos, examples(missing))
    if (unused := holes.unused()) and not failures and masks[0].suffix.lower() == ".json":
        _log.warning("%d --free masks match no picture's name (%s)", len(unused), examples(unused))
    if failures:
        _log.warning("%d of %d files were not repaired", failures, len(members))
        raise Exit(SOME_FAILED)


class _Writer:
    """Writes each repaired file in its original encoding, unless the output has another suffix.

    `members` are the files to repair, which may be replaced only if `overwrite` is set. `inputs`
    are the other files that the command reads, which are never replaced.
    """

    def __init__(
        self, output: Path, members: list["SourceFile"], inputs: list[Path], overwrite: bool
    ) -> None:
        from shapebm.masks.writers import check_shapes_file, is_folder

        self._output = output
        self.is_one_file = not is_folder(output)
        suffixes = [member.suffix for member in members]
        self._converts = self.is_one_file and suffixes != [output.suffix.lower()]
        self._shapes: list[Labels] = []
        self._overwrite = overwrite
        member_paths = [Path(member.name) for member in members]
        self._files = OutputFiles(inputs if overwrite else inputs + member_paths)
        if self._converts:
            check_shapes_file(output)
        self._add_outputs([(member, self._place(member, member.suffix)) for member in members])

    def add(self, member: "SourceFile", file: "EditableFile", shapes: list["Labels"]) -> None:
        from shapebm.masks.editable.photos import photos_of

        path = self._place(member, file.suffix)
        # Protect the photos too. They are inputs that are known only once the file is read.
        if self.is_one_file and path.exists():
            photos = (each for item in range(len(file.items)) for each in photos_of(file, item))
            OutputFiles(each for each in photos if isinstance(each, Path)).add_named(path)
        if self._converts:
            self._shapes += shapes
            return
        if path.suffix.lower() != file.suffix.lower():
            raise ShapeBMError(f"saving it as {path.suffix} would change every pixel; use .png")
        if path.resolve() == file.path.resolve():
            check_unchanged(path, content_digest(file.original))
        if path != self._place(member, member.suffix):  # a lossy file has become a PNG
            self._add_outputs([(member, path)])
        self._files.write(path, file.content(path))

    def _add_outputs(self, places: list[tuple["SourceFile", Path]]) -> None:
        derived = []
        for member, path in places:
            is_in_place = self._overwrite and path.resolve() == Path(member.name).resolve()
            if self.is_one_file or is_in_place:
                self._files.add_named(path)
            else:
                derived.append(path)
        self._files.add_derived(derived)

    def finish(self) -> None:
        import numpy as np

        from shapebm.masks.writers import write_shapes

        if len({shape.shape for shape in self._shapes}) > 1:
            raise ShapeBMError(f"the masks differ in size, so {self._output} must be a folder")
        if self._converts:
            write_shapes(np.array(self._shapes, np.uint8), self._output)

    def _place(self, member: "SourceFile", suffix: str) -> Path:
        """Return the output path of `member`, when it is saved with `suffix`."""
        if self.is_one_file:
            return self._output
        name = Path(member.relative)
        if suffix.lower() != member.suffix:
            name = name.with_suffix(suffix)
        return self._output / name


def audit_command(
    masks: _Masks,
    output: Annotated[
        Path | None,
        output_option(
            "OUT", "Write the whole ranking to this .csv or .json file, and print only the top ten."
        ),
    ] = None,
    model: ModelOption = "anything",
    class_name: ModelClass = None,
    label: _ObjectLabel = None,
    invert: Invert = None,
    sound: Annotated[
        Path | None,
        Option(
            metavar="MASKS",
            help="Undamaged masks, at least eight, with which to calibrate the scores for your "
            "own model.",
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the whole ranking as JSON.")] = False,
    seed: Seed = None,
    device: DeviceOption = "auto",
) -> None:
    """Rank masks by how damaged they look.

    The command prints each mask's score, and the most suspect region of each mask that looks
    damaged.
    """
    import json

    from shapebm.masks.datasets import log_report
    from shapebm.masks.editable import editable_files
    from shapebm.masks.entries import ReadReport
    from shapebm.masks.writers import csv_lines
    from shapebm.repair.audit import Auditor, AuditRow, audit_files, calibrate_on_files
    from shapebm.repair.calibration import MIN_MASKS, uncalibrated_notice
    from shapebm.repair.inpaint import Inpainter

    refuse_wildcard_after("--sound", sound, masks)
    loaded, report = open_model(model, class_name), ReadReport()
    members = files_of(masks, partial(editable_files, report=report))
    if output:
        check_output(output, [*masks, sound] if sound else masks, ".csv", ".json")
    problems: list[str] = []
    with progress_bar("Auditing") as progress:
        auditor = Auditor(Inpainter.for_device(device, loaded, 1))
        if sound:
            calibrate_on_files(sound, auditor, label, invert, problems.append, progress)
        rows = audit_files(members, auditor, label, invert, problems.append, progress)
    if not rows:
        raise ShapeBMError(problems[0] if problems else "the masks have no such objects")
    log_report(report)
    for problem in problems:
        _log.warning("%s", problem)
    if not auditor.calibration and len(rows) < MIN_MASKS:
        _log.warning("%s; give undamaged masks with --sound", uncalibrated_notice(loaded))
    text = json.dumps([row._asdict() for row in rows], indent=2)
    if output:
        is_json = output.suffix.lower() == ".json"
        write_atomically(output, text.encode() if is_json else csv_lines([AuditRow._fields, *rows]))
    if as_json:
        print(text)
    else:
        for row in rows[:_PRINTED_ROWS] if output else rows:
            region = f": {row.width}x{row.height} at {row.left},{row.top}" if row.suspect else ""
            print(f"{row.score:6.1f}  {row.file}, {row.title}{region}")
        print(f"{sum(row.suspect for row in rows):,} of {len(rows):,} look damaged")
