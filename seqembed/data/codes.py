"""Codes that pandas wrote as ``100.0``, since their column had an empty cell, are the code ``100``."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .cells import first_match, is_text, spread_sample
from .spelling import Convention

WHOLE_FLOAT = r"^(-?(?:0|[1-9]\d*))\.0$"
_WHOLE = r"^-?(0|[1-9]\d*)(\.0)?$"
_FLOAT = r"^-?(0|[1-9]\d*)\.(0|\d*[1-9])$"


def without_point_zero(codes: Any) -> Any:
    if not is_text(codes) or not pc.any(pc.ends_with(codes, ".0")).as_py():
        return codes
    return pc.replace_substring_regex(codes, WHOLE_FLOAT, r"\1")


def code_witnesses(column: Any) -> pa.Array:
    """A few cells that show whether the column's codes are numbers."""
    sample = spread_sample(column)
    if not is_text(column) or len(sample) == len(column) or not _are_numbers(sample):
        return sample
    dotted = column.filter(pc.match_substring(column, "."))
    return pa.concat_arrays([sample, *(first_match(dotted, pattern, invert=True) for pattern in (_WHOLE, _FLOAT))])


def code_convention(witnesses: pa.Array, separator: str | None, usual: Convention) -> Convention:
    """Versions such as 1.0, 1.10 and 2 stay as they are spelt, and so does the text of a table that has types."""
    if "as_spelt" in usual:
        return {"as_spelt": usual["as_spelt"]}
    return {"as_spelt": is_text(witnesses) and (separator is None or not _are_numbers(witnesses))}


def _are_numbers(text: Any) -> bool:
    return any(pc.all(pc.match_substring_regex(text, pattern), min_count=0).as_py() for pattern in (_WHOLE, _FLOAT))


def read_codes(column: Any, convention: Convention) -> Any:
    return column if convention["as_spelt"] else without_point_zero(column)
