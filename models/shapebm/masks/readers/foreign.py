"""Recognising formats that ShapeBM does not read, so that errors can name the format."""

from pathlib import PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element

from shapebm.errors import ShapeBMError
from shapebm.masks.entries import CompanionFileError, LeftOut, NoMasksError, ReadReport
from shapebm.masks.sources import SourceFile
from shapebm.masks.text import table_lines

_FORMAT_SUFFIXES = {
    "Photoshop": ".psd .psb",
    "GIMP": ".xcf",
    "Krita": ".kra",
    "JPEG 2000": ".jp2 .j2k",
    "JPEG XL": ".jxl",
    "OpenEXR": ".exr",
    "Targa": ".tga",
    "PDF": ".pdf",
    "PostScript or Illustrator": ".eps .ps .ai",
    "DICOM": ".dcm",
    "NIfTI": ".nii .nii.gz",
    "NRRD": ".nrrd",
    "MetaImage": ".mha .mhd",
    "HDF5": ".h5 .hdf5",
    "pickle": ".pkl .pickle .pt .pth",
    "GeoJSON": ".geojson",
    "JSON Lines": ".jsonl .ndjson",
    "ImageJ ROI": ".roi",
    "video": ".mp4 .mov .avi .mkv .webm",
    "7-Zip or RAR": ".7z .rar",
}
_IRRELEVANT_SUFFIXES = (
    "",
    ".db",
    ".ini",
    ".md",
    ".rst",
    ".log",
    ".py",
    ".sh",
    ".cache",
    ".names",
    ".html",
)
_COMPANION_SUFFIXES = (".safetensors", ".shapebm", ".yaml", ".yml", ".txt", ".csv")

_VIA = "a VGG Image Annotator (VIA) file, which lacks its pictures' sizes; export it as COCO"
# A description of each unsupported JSON format, and the keys that identify it.
_JSON_FORMAT_KEYS = {
    _VIA: ("_via_img_metadata", "shape_attributes"),
    "COCO's panoptic index, whose masks are the PNG files beside it": ("segments_info",),
    "a YouTube-VIS file": ("segmentations",),
    "a Supervisely file; export it as COCO": ("geometryType", "classTitle"),
    "a GeoJSON file": ("geometry",),
    "a Scalabel (BDD100K) file; export it as COCO": ("poly2d",),
    "a Darwin file; export it as COCO": ("slot_names",),
    "a Labelbox file; export its masks": ("data_row", "Labeled Data"),
    "a Datumaro file; export it as COCO": ("dm_format_version",),
}
_SEARCH_DEPTH, _SEARCH_WIDTH = 6, 20
_RUN_LENGTH_HEADINGS = ("rle", "encodedpixels", "encoded_pixels", "segmentation")
_HEAD_BYTES = 8192


def note_other_file(report: ReadReport, path: PurePosixPath) -> None:
    """Add a skipped file to `report`, unless its type clearly has nothing to do with masks."""
    if path.suffix.lower() not in (*_IRRELEVANT_SUFFIXES, *_COMPANION_SUFFIXES):
        report.leave_out(LeftOut(f"{unread_type(path)} files, which are not read here", str(path)))


def unread_type(path: PurePosixPath) -> str:
    """Name a file's format from its suffix, such as "Photoshop". An unknown suffix is returned."""
    for name, suffixes in _FORMAT_SUFFIXES.items():
        if path.name.lower().endswith(tuple(suffixes.split())):
            return name
    return path.suffix.lower()


def diagnose_content(file: SourceFile) -> str | None:
    """A message that names the real format of `file`, or None if its suffix seems right."""
    import filetype

    with file.open() as stream:
        head = stream.read(_HEAD_BYTES)
    if head.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; `git lfs pull` fetches the file itself"
    kind = filetype.guess(head)
    aliases = {"jpeg": "jpg", "tiff": "tif", "npz": "zip", "png": "apng"}
    extension = file.suffix[1:]
    if kind is None or kind.extension in (extension, aliases.get(extension)):
        return None
    return f"it is really a {kind.extension.upper()} file, and cannot be read as {file.suffix}"


def refuse_foreign_json(content: Any) -> None:
    """Raise an error that names the format, if `content` is a known but unsupported one."""
    keys = _keys_near_the_top(content, _SEARCH_DEPTH)
    for what, format_keys in _JSON_FORMAT_KEYS.items():
        if keys & set(format_keys):
            raise ShapeBMError(f"ShapeBM does not read its format: it is {what}")


def foreign_xml_error(root: Element) -> ShapeBMError:
    if root.tag != "annotation":
        return NoMasksError("it is not a CVAT file")
    if root.find(".//polygon/pt") is not None:
        return ShapeBMError("ShapeBM does not read its format: it is the old LabelMe XML")
    return NoMasksError("it is Pascal VOC's XML, which has only boxes")


def table_error(file: SourceFile) -> ShapeBMError:
    """The error that explains why a CSV file is not read."""
    with file.open() as stream:
        lines = table_lines(stream.read(_HEAD_BYTES).rpartition(b"\n")[0])
    cells = [cell.casefold() for _, line in lines[:5] for cell in line]
    if "region_shape_attributes" in cells:
        return ShapeBMError(f"it is {_VIA}")
    if any(cell.startswith(_RUN_LENGTH_HEADINGS) or cell.endswith("_rle") for cell in cells):
        return ShapeBMError(
            "it is a Kaggle table of run lengths, which does not hold its pictures' sizes; "
            "decode it to pictures or COCO"
        )
    return CompanionFileError("it is a CSV table, which ShapeBM does not read as masks")


def _keys_near_the_top(content: Any, depth: int) -> set[str]:
    if not depth or not isinstance(content, dict | list):
        return set()
    keys = set(content) if isinstance(content, dict) else set()
    inner = list(content.values() if isinstance(content, dict) else content)[:_SEARCH_WIDTH]
    return keys.union(*(_keys_near_the_top(each, depth - 1) for each in inner))
