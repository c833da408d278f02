"""Naming the formats that are not read."""

from __future__ import annotations

import re

_UNPACK = "unpack it first"
_CONVERT = "save the table as CSV, Parquet or .npy"
_SIGNATURES = {
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18|\x1f\x8b": f"compressed: {_UNPACK}",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar": f"an archive: {_UNPACK}",
    rb"\xd0\xcf\x11\xe0": "an old .xls or a locked workbook: save it as .xlsx or CSV",
    rb"%PDF-": "a PDF document, not a table",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture, not a table",
    rb"\x89HDF|CDF[\x01\x02]": f"a binary HDF5 or NetCDF file: {_CONVERT}",
    rb"SQLite format 3\0": f"a binary SQLite database: {_CONVERT}",
    rb"ARROW1\0|FEA1": f"a binary Arrow or Feather file: {_CONVERT}",
    rb"\x80[\x02-\x05]": f"a binary Python pickle: {_CONVERT}",
    rb"MATLAB \d\.\d MAT": f"a binary MATLAB file: {_CONVERT}",
    rb"RD[XA]\d\n|X\n\0\0": f"a binary file of R: {_CONVERT}",
    rb"\$FL[23]@|<stata_dta>": f"a binary SPSS or Stata file: {_CONVERT}",
}
_TEXTS = {
    r"""([#/`].*\n)*+\s*(\{\s*["'}]|\[\s*[\[{]|\[\s*[-\d"][^\]]*\]?\s*$)""": (
        "JSON, but not JSON Lines: put one object or array on each line, or save it as CSV"
    ),
    r"(?i)\s*<(\?xml|!doctype|html|table|kml|gpx)\b": f"XML or HTML: {_CONVERT}",
    r"%%MatrixMarket": f"a Matrix Market file: {_CONVERT}",
    r"(#.*\n)*+(?!.* \d\d:\d\d\s)[-+\d.,e]++ +(qid:\d+ +)?(\d+:[-+\d.e]++ *)++(#|\r?\n|\d*:?$)": (
        "in LIBSVM's format of index:value pairs: give each index a column of its own"
    ),
    r"version https://git-lfs": "a Git LFS pointer: fetch the file itself with 'git lfs pull'",
}
_NOT_TEXT = re.compile("[\0-\b\x0e-\x1f\ufffd]")


def refuse_binary(start: bytes, text: str) -> None:
    """Raise if a file that starts with these bytes, which decode to `text`, is not text."""
    for signature, what in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            raise ValueError(f"the input is {what}")
    if b"\0" in start and len(_NOT_TEXT.findall(text)) > 1 + len(text) / 10:
        raise ValueError(f"the input is binary, in a format that is not read: {_CONVERT}")


def refuse_other_text(text: str) -> None:
    for pattern, what in _TEXTS.items():
        if re.match(pattern, text):
            raise ValueError(f"the input is {what}")
