"""Tables as spreadsheets save them."""

import csv
import io

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # as spreadsheets save them


def table_lines(content: bytes) -> list[tuple[int, list[str]]]:
    """The number and the cells of each line of a CSV file that is not blank."""
    from charset_normalizer import from_bytes

    text = str(from_bytes(content, threshold=1, cp_isolation=_ENCODINGS).best() or "").lstrip()
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    lines = [(reader.line_num, [cell.strip() for cell in line]) for line in reader]
    return [(number, cells) for number, cells in lines if any(cells)]
