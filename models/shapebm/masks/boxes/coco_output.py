"""Writing the masks that were segmented from boxes as a COCO file."""

import json

from shapebm.masks.boxes.box import Box, Record
from shapebm.masks.boxes.photos import BoxedPhoto
from shapebm.masks.readers.coco import without_masks


class CocoOutput:
    """Collects masks, and makes a COCO file of them.

    header: the header of the COCO file that held the boxes, if any. Its ids and fields are kept.
    usual_label: the category of a box that has no label.
    """

    def __init__(self, header: Record | None, usual_label: str) -> None:
        self._header, self._default_label = header, usual_label
        self._images: dict[int, Record] = {}  # by the identity of the photo
        self._categories: dict[str, Record] = {}  # by name
        self._records: list[Record] = []

    def add(self, photo: BoxedPhoto, size: tuple[int, ...], box: Box, mask: Record) -> None:
        """Add the mask of `box`.

        size: the photo's height and width.
        mask: the annotation's fields that describe the pixels.
        """
        if id(photo) not in self._images:
            self._images[id(photo)] = self._image(photo, size)
        record = {"iscrowd": 0} | without_masks(box.record)
        if self._header is None:
            record.pop("id", None)
        record["image_id"] = self._images[id(photo)]["id"]
        record["category_id"] = self._category_id(box)
        if box.score is not None:
            record["score"] = box.score
        self._records.append(record | mask)

    def content(self) -> bytes:
        header, images = self._header or {}, list(self._images.values())
        taken = {str(record["id"]) for record in self._records if "id" in record}
        free = (n for n in range(1, 2 * len(self._records) + 1) if str(n) not in taken)
        records = [each if "id" in each else {"id": next(free)} | each for each in self._records]
        categories = header.get("categories") or list(self._categories.values())
        content = header | {"categories": categories, "images": images, "annotations": records}
        # With escapes, because pycocotools reads in the system's encoding, which on Windows is not
        # UTF-8.
        return json.dumps(content).encode()

    def _image(self, photo: BoxedPhoto, size: tuple[int, ...]) -> Record:
        assert photo.file
        image = {"id": len(self._images) + 1, "file_name": photo.file.relative.as_posix()}
        if self._header is not None:
            image |= photo.picture.image
        return image | {"width": size[1], "height": size[0]}

    def _category_id(self, box: Box) -> object:
        name = box.label or self._default_label
        if self._header is not None and "category_id" in box.record:
            self._categories[name] = {"id": box.record["category_id"], "name": name}
        elif name not in self._categories:
            self._categories[name] = {"id": len(self._categories) + 1, "name": name}
        return self._categories[name]["id"]
