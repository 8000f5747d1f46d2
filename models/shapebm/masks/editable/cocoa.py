"""Adding and removing objects in COCOA, where one annotation holds a picture's `regions`.

Regions are numbered from 1, and `depth_constraint` lists pairs of those numbers, as in "1-2,1-3".
"""

import re
from typing import Any

_Record = dict[str, Any]
_PAIR = re.compile(r"(\d{1,9})\s*-\s*(\d{1,9})")


def add_region(annotation: _Record, region: _Record) -> None:
    annotation["regions"].append(region)
    region |= {"isStuff": 0, "order": len(annotation["regions"])}
    annotation["size"] = len(annotation["regions"])


def remove_region(annotation: _Record, region: _Record) -> None:
    listed = annotation["regions"]
    removed = 1 + [each is region for each in listed].index(True)
    del listed[removed - 1]
    annotation["size"] = len(listed)

    def renumbered(number: int) -> int:
        return number - 1 if number > removed else number

    for each in listed:
        if isinstance(each.get("order"), int):
            each["order"] = renumbered(each["order"])
    constraints = annotation.get("depth_constraint")
    if isinstance(constraints, str):
        pairs = [(int(front), int(back)) for front, back in _PAIR.findall(constraints)]
        annotation["depth_constraint"] = ",".join(
            f"{renumbered(front)}-{renumbered(back)}"
            for front, back in pairs
            if removed not in (front, back)
        )
