"""Write the masks that `shapebm segment` finds."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from shapebm.errors import ShapeBMError
from shapebm.masks.boxes.coco_output import CocoOutput
from shapebm.masks.boxes.photos import BoxedPhoto, BoxedPhotos
from shapebm.masks.editable.object_pictures import NamedObject, ObjectPictureFile
from shapebm.masks.readers.coco import mask_record
from shapebm.masks.readers.object_pictures import UNNAMED
from shapebm.masks.writers import encode_mask_picture, is_folder
from shapebm.model import Model
from shapebm.repair.from_photos import Segmentation
from shapebm.storage.outputs import OutputFiles


class MaskWriter:
    """Writes each mask as a picture when it is found, or all masks as one COCO file at the end.

    If `has_covers` is set, objects may be partly hidden, so each one's visible mask is written too.
    """

    def __init__(
        self,
        output: Path,
        work: BoxedPhotos,
        model: Model | None,
        inputs: Sequence[Path],
        has_covers: bool,
    ) -> None:
        self._output, self._work, self._has_covers = output, work, has_covers
        self._parts = model.parts if model else ()
        self._files, self._is_folder = OutputFiles(inputs), is_folder(output)
        self._coco: CocoOutput | None = None
        self.count = sum(len(photo.boxes) for photo in work.photos)
        self.written = 0
        suffix = output.suffix.lower()
        if self._is_folder:
            self._add_folder()
        elif suffix == ".json":
            self._coco = CocoOutput(work.header, model.card.name if model else UNNAMED)
            self._files.add_named(output)
        elif suffix == ".png" and self.count == 1:
            self._files.add_named(output)
            self._files.add_derived([self._visible(output)] if has_covers else [], output)
        else:
            raise ShapeBMError(f"cannot write {output}: use a folder, .json, or for one mask .png")

    def add(self, photo: BoxedPhoto, number: int, found: Segmentation) -> None:
        if not found.whole.any():
            raise ShapeBMError("no object was found in its box")
        box = photo.boxes[number]
        visible = (found.visible != 0) if self._has_covers else None
        if self._coco:
            mask = mask_record(found.whole, visible, self._parts)
            self._coco.add(photo, found.whole.shape, box, mask)
        else:
            path = self._path(photo, number) if self._is_folder else self._output
            named = NamedObject(box.label, found.whole, visible, self._parts)
            self._files.write(path, ObjectPictureFile.of_objects(path, [named]).content())
            if self._has_covers:
                picture = encode_mask_picture(found.visible, path.suffix, self._parts)
                self._files.write(self._visible(path), picture)
        self.written += 1

    def finish(self) -> None:
        if self._coco and self.written:
            self._files.write(self._output, self._coco.content())
        emptied = self._work.without_objects if self._is_folder and self.written else []
        self._files.finish(also=[self._output / file.stem for file in emptied])

    def _add_folder(self) -> None:
        series_of_path, paths = {}, []
        for photo in self._work.photos:
            if photo.file is None:
                continue
            for number in range(len(photo.boxes)):
                path = self._path(photo, number)
                paths.append(path)
                series_of_path[path] = self._output / photo.file.stem
                if self._has_covers:
                    series_of_path[self._visible(path)] = series_of_path[path]
        if twice := [path for path, count in Counter(paths).items() if count > 1]:
            raise ShapeBMError(f"two masks would be named {twice[0]}; write a .json instead")
        self._files.add_derived(list(series_of_path), series_of_path.__getitem__)

    def _path(self, photo: BoxedPhoto, number: int) -> Path:
        assert photo.file
        ending = f"_{number + 1}.png" if number else ".png"
        return self._output / f"{photo.file.stem}{ending}"

    def _visible(self, path: Path) -> Path:
        """Return the path of the visible mask that goes with the whole mask at `path`.

        Visible masks lie outside the output folder, so that a model can be trained on that folder.
        """
        if self._is_folder:
            return visible_folder(self._output) / path.relative_to(self._output)
        return path.with_stem(f"{path.stem}-visible")


def visible_folder(output: Path) -> Path:
    """Return the folder of the visible masks, which is beside `output`."""
    folder = output.resolve() if output.name in ("", "..") else output
    return folder.parent / f"{folder.name}-visible"
