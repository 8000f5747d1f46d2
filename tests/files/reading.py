from shapebm.files.datasets import MaskReader
from shapebm.files.selection import Selection
from shapebm.files.switches import Switches


def read_described(source, split="all", classes=(), **switches):
    reader = MaskReader([source], Selection([split], classes), Switches.of(**switches))
    return list(reader.masks()), reader.report


def read(source, **options):
    """The label maps, and the report."""
    masks, report = read_described(source, **options)
    return [mask.labels for mask in masks], report
