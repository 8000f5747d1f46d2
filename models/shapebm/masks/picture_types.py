"""The picture formats that ShapeBM reads, and the names of others, for reporting them."""

from pathlib import PurePath

from shapebm.masks.entries import LeftOut, ReadReport

IMAGE_FORMATS = {
    **dict.fromkeys([".png", ".apng"], "PNG"),
    ".bmp": "BMP",
    ".gif": "GIF",
    **dict.fromkeys([".tif", ".tiff"], "TIFF"),
    **dict.fromkeys([".jpg", ".jpeg", ".jfif", ".jpe"], "JPEG"),
    ".webp": "WEBP",
    ".avif": "AVIF",
    **dict.fromkeys([".heic", ".heif", ".hif"], "HEIF"),
    **dict.fromkeys([".pbm", ".pgm", ".ppm"], "PPM"),
}
"""Pillow's name for the format of each suffix."""

PHOTO_SUFFIXES = tuple(IMAGE_FORMATS)
LOSSY_FORMATS = ("JPEG", "MPO", "AVIF", "HEIF")
LOSSY_SUFFIXES = tuple(suffix for suffix, name in IMAGE_FORMATS.items() if name in LOSSY_FORMATS)

_UNREAD_FORMATS = {
    "camera RAW": ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .gpr .iiq .kdc .mef .mos .mrw .nef .nrw "
    ".orf .pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f",
    "JPEG XL": ".jxl",
    "JPEG 2000": ".jp2 .j2k .j2c .jpf .jpx",
    "JPEG XR": ".jxr .wdp .hdp",
    "OpenEXR": ".exr",
    "Radiance HDR": ".hdr",
    "Photoshop": ".psd .psb",
    "GIMP": ".xcf",
    "Krita": ".kra",
    "Targa": ".tga",
    "DICOM": ".dcm .dicom",
    "FITS": ".fits .fit .fts",
    "microscope": ".czi .lif .lsm .nd2 .ndpi .svs",
}
_RARE_SUFFIXES = ".bpg .dds .dib .ico .jfi .jif .jps .mpo .pam .pcx .pfm .pjp .pjpeg .pnm .qoi .sgi"
_UNREAD_BY_SUFFIX = {
    suffix: name for name, listed in _UNREAD_FORMATS.items() for suffix in listed.split()
}
_UNREAD_BY_SUFFIX |= {suffix: suffix for suffix in _RARE_SUFFIXES.split()}


def unread_picture_type(path: PurePath) -> str | None:
    """Name the type of a picture that ShapeBM does not read. None for any other file."""
    return _UNREAD_BY_SUFFIX.get(path.suffix.lower())


def note_unread_picture(report: ReadReport, path: PurePath) -> None:
    """Add a skipped file to `report`, if it is a picture in a format that is not read."""
    if kind := unread_picture_type(path):
        report.leave_out(LeftOut(f"{kind} files, which ShapeBM does not read", path.as_posix()))
