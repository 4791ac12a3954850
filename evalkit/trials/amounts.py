"""Numbers as people type them in a sheet of prices or timings. One that could mean two things is refused."""

import math
import re
import unicodedata

import pandas as pd

_PLAIN = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_DECIMAL_COMMA = re.compile(r"0,\d+|\d+,(\d{1,2}|\d{4,})|\d{1,3}(\.\d{3})+,\d+")
_THOUSANDS = re.compile(r"\d{1,3}((,\d{3})+\.\d*|(,\d{3}){2,})")
_ONE_GROUP = re.compile(r"[1-9]\d{0,2}[,.]\d{3}")
_UNKNOWN = {"", "-", "–", "—", "n/a", "na", "nan", "null", "none", "unknown", "未知", "无"}


def has_decimal_commas(cells: pd.DataFrame) -> bool:
    """Whether some number shows that this table's commas are decimal marks, which settles 1,125 and 1.125."""
    typed = (re.sub(r"[^\d.,]", "", cell) for cell in cells.to_numpy().ravel() if isinstance(cell, str))
    return any(map(_DECIMAL_COMMA.fullmatch, typed))


def amount(value: object, where: str, whole: bool = False, decimal_commas: bool = False) -> float | None:
    """A number that is not negative, or None for a blank. `where` names the cell in a message."""
    if value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value)):
        return None
    text = re.sub(r"(?<=\d)[ '’](?=\d{3})", "", unicodedata.normalize("NFKC", str(value)).strip())
    if text.lower() in _UNKNOWN:
        return None
    if (
        whole
        and isinstance(value, str)
        and (_ONE_GROUP.fullmatch(text) or re.fullmatch(r"\d{1,3}(\.\d{3}){2,}", text))
    ):
        text = re.sub("[,.]", "", text)
    elif decimal_commas and isinstance(value, str) and _ONE_GROUP.fullmatch(text):
        text = text.replace(".", "").replace(",", ".")
    elif _THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    elif _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(".", "").replace(",", ".")
    elif "," in text and _ONE_GROUP.fullmatch(text):
        raise ValueError(
            f"{where} is {value!r}. Write it as {text.replace(',', '')} or {text.replace(',', '.')}."
        )
    if not _PLAIN.fullmatch(text) or not float(text) < 2**53 or (whole and not float(text).is_integer()):
        raise ValueError(f"{where} is {value!r}, which is not a {'whole ' * whole}number of 0 or more.")
    return float(text)
