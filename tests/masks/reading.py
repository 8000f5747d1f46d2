from shapebm.masks.datasets import MaskReader
from shapebm.masks.options import ReadOptions
from shapebm.masks.selection import Selection


def read_described(source, split="all", classes=(), **options):
    reader = MaskReader([source], Selection([split], classes), ReadOptions.of(**options))
    return list(reader.masks()), reader.report


def read(source, **options):
    """The label maps, and the report."""
    masks, report = read_described(source, **options)
    return [mask.labels for mask in masks], report
