"""Decoding and parsing text files: CSV, JSON and XML."""

import csv
import io
import json
from typing import Any
from xml.etree import ElementTree

from shapebm.errors import ShapeBMError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # as editors and spreadsheets save text


def decode_text(content: bytes) -> str:
    """Decode text in UTF-8, UTF-16 or Windows-1252, whichever fits best."""
    from charset_normalizer import from_bytes

    return str(from_bytes(content, threshold=1, cp_isolation=_ENCODINGS).best() or "")


def table_lines(content: bytes) -> list[tuple[int, list[str]]]:
    """The number and the cells of each line of a CSV file that is not blank."""
    text = decode_text(content).lstrip()
    first_line = text.partition("\n")[0]
    delimiter = max(",;\t", key=first_line.count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    lines = [(reader.line_num, [cell.strip() for cell in line]) for line in reader]
    return [(number, cells) for number, cells in lines if any(cells)]


def parse_json(content: bytes) -> Any:
    try:
        return json.loads(content)  # this also handles byte-order marks and UTF-16
    except json.JSONDecodeError as error:
        raise ShapeBMError(f"it is not valid JSON at line {error.lineno}: {error.msg}") from error
    except UnicodeDecodeError as error:
        raise ShapeBMError("it is not Unicode text; save it as UTF-8") from error


def parse_xml(content: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise ShapeBMError(f"it is not valid XML: {error}") from error
