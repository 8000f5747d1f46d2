"""Recognising train, val and test in the names of folders, files and arrays."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

TRAIN, VAL, TEST = SPLITS = ("train", "val", "test")
TRAIN_AND_VAL = "trainval"

_SPELLINGS = {
    **dict.fromkeys(["train", "training", "trn"], TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "validate", "validating", "minival"], VAL),
    **dict.fromkeys(["dev", "eval", "evaluation"], VAL),
    **dict.fromkeys(["test", "testing", "tst", "holdout", "heldout"], TEST),
    TRAIN_AND_VAL: TRAIN_AND_VAL,
}
# Words that often accompany the name of a split, and do not name a class.
_FILLER = (
    "set|data|dataset|split|fold|image|img|photo|mask|label|annot|annotation|instance|gt|seg|"
    "segmentation|shape|coco|all|[abxy]"
)
# A word of a name in snake_case or CamelCase, without any digits.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_SPLIT_WORD = re.compile(f"({'|'.join(_SPELLINGS)})(?:(?:{_FILLER})s?)?")
_FILLER_WORD = re.compile(f"(?:{_FILLER})s?")


class SplitName(NamedTuple):
    """A split that a name mentions, and what else the name says, such as "horses"."""

    split: str
    rest: str


@lru_cache(maxsize=4096)
def parse_split_name(name: str) -> SplitName | None:
    """Find a split in a name such as valid, test2017, trainingset or horsesVal."""
    splits, rest = [], []
    for word in _WORD.findall(name):
        if match := _SPLIT_WORD.fullmatch(word.lower()):
            splits.append(_SPELLINGS[match[1]])
        elif not _FILLER_WORD.fullmatch(word.lower()):
            rest.append(word)
    if not splits:
        return None
    return SplitName(TRAIN_AND_VAL if set(splits) == {TRAIN, VAL} else splits[0], "_".join(rest))


def split_named_in(name: str) -> str | None:
    """The split that a name mentions, whatever else it says."""
    return parsed.split if (parsed := parse_split_name(name)) else None


def split_meant_by(name: str) -> str | None:
    """The split that a name stands for, if it says nothing else."""
    return parsed.split if (parsed := parse_split_name(name)) and not parsed.rest else None


def split_folders(folders: Collection[PurePosixPath]) -> dict[PurePosixPath, SplitName]:
    """The folders, among `folders` and their parents, whose names are splits.

    A name with other words, such as horses_test, counts only beside a folder with the same words
    and another split, such as horses_train. So test_tube and freight_train remain classes.
    """
    every = {each for folder in folders for each in (folder, *folder.parents)}
    named = {folder: parsed for folder in every if (parsed := parse_split_name(folder.name))}
    families = defaultdict(set)
    for folder, (split, rest) in named.items():
        families[folder.parent, rest].add(split)
    return {
        folder: name
        for folder, name in named.items()
        if not name.rest or len(families[folder.parent, name.rest]) > 1
    }


def split_files(
    names: Collection[PurePosixPath], collections: Collection[str], known: Collection[str]
) -> dict[PurePosixPath, str]:
    """The split of each file whose name states one, unless that may be a coincidence.

    collections: the suffixes of files that hold many masks.
    known: the splits that folders state.
    """
    named = {path: parsed for path in names if (parsed := parse_split_name(path.stem))}
    families = defaultdict(set)
    for split, rest in named.values():
        families[rest].add(split)
    counts = Counter(named.values())

    def is_meant(path: PurePosixPath, name: SplitName) -> bool:
        is_collection = path.suffix.lower() in collections
        if len(families[name.rest]) > 1 or (is_collection and name.split in known):
            return True
        # Without a file of another split to match, the name must say nothing else, must differ from
        # some other file's, and must not be that of a single picture such as test.png.
        is_apart = name.split != TRAIN and counts[name] < len(names)
        return not name.rest and is_apart and (is_collection or counts[name] > 1)

    return {path: name.split for path, name in named.items() if is_meant(path, name)}
