"""Tables with a row per sequence, whose items stand in a list or in delimited text, as a row per event."""

import ast
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .arrays import offsets_of
from .cells import as_text, decoded, is_text, to_arrow
from .joined_items import LETTERS
from .names import NO_EVENTS
from .tables import Table

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_PRINTED_LIST = rf"^\[\s*(({_QUOTED}|-?[\d.]+)[\s,]*)*\]$"  # as JSON, Python and NumPy print them
_ELEMENT = re.compile(rf"{_QUOTED}|(?<![\w.])(?:-?\d[\d.]*(?:[eE][-+]?\d+)?|nan|None|null|NaN)")


def _is_list(column: Any) -> bool:
    return bool(
        pa.types.is_list(column.type) or pa.types.is_large_list(column.type) or pa.types.is_fixed_size_list(column.type)
    )


def holds_lists(cells: Any) -> bool:
    return _is_list(cells) or _are_printed_lists(decoded(cells))


def unnested(table: Table, item: str, along: Sequence[str], separator: str | None) -> Table:
    """The columns ``along`` hold a list as long as the items', or one value for them all."""
    cells = table.column(item, "item= (--item)")
    cells = decoded(cells) if is_text(cells) else cells
    if not (separator or _is_list(cells) or (separator is None and _are_printed_lists(cells))):
        return table
    lists = _lists(cells, separator)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    rows = np.repeat(np.arange(len(table)), np.maximum(lengths, 1))
    empty = lengths[rows] == 0
    places = pa.array(np.cumsum(~empty) - 1, mask=empty)
    columns = {table.resolve(item): lists.flatten().take(places)}
    separator = None if separator == LETTERS else separator
    for name in map(table.resolve, along):
        if not _may_be_lists(decoded(table.data[name]), separator):
            continue
        own = _lists(table.data[name], separator)
        sizes = pc.list_value_length(own).fill_null(0).to_numpy()
        if (sizes == lengths).all():
            columns[name] = own.flatten().take(places)
        elif _is_list(table.data[name]) or sizes.max() > 1:
            at = (sizes != lengths).argmax()
            example = str(own[at].as_py())[:80]
            raise InputError(f"{table.title}: a row has {lengths[at]} item(s) and {sizes[at]} in {name!r}: {example}.")
    data = table.data.drop_columns([NO_EVENTS] * table.has(NO_EVENTS))
    names = data.column_names
    arrays = [columns[name] if name in columns else data.column(at).take(rows) for at, name in enumerate(names)]
    return replace(table, data=pa.table([*arrays, empty], [*names, NO_EVENTS]))


def _may_be_lists(cells: Any, separator: str | None) -> bool:
    if _is_list(cells) or not is_text(cells):
        return _is_list(cells)
    return bool(separator or pc.all(pc.starts_with(cells, "[")).as_py())


def _are_printed_lists(cells: Any) -> bool:
    """An item such as ``[404]`` is no list, so some cell must hold several."""
    if not is_text(cells) or not pc.all(pc.starts_with(cells.slice(0, 100), "[")).as_py():
        return False
    several = pc.any(pc.match_substring_regex(cells, r"[\d'\"][\s,]+[-\d'\"]")).as_py()
    return bool(several and pc.all(pc.match_substring_regex(cells, _PRINTED_LIST)).as_py())


def _lists(cells: Any, separator: str | None) -> pa.Array:
    if _is_list(cells):
        return to_arrow(cells)
    text = pc.utf8_trim_whitespace(as_text(decoded(cells))).fill_null("")
    if not separator or _are_printed_lists(text):
        elements = [[_element(found) for found in _ELEMENT.findall(cell)] for cell in text.to_pylist()]
        return pa.array(elements, pa.large_list(pa.large_string()))
    if pc.all(pc.match_substring_regex(text, r"^(\[.*\]|\{.*\}|)$")).as_py() and separator.strip() == ",":
        text = pc.utf8_slice_codeunits(text, 1, -1)  # as Spark and PostgreSQL print arrays
    if separator == LETTERS:
        text, separator = pc.replace_substring_regex(text, "(.)", r"\1 "), " "
    pieces = (
        pc.utf8_split_whitespace(text) if separator == " " else pc.split_pattern(text, separator.strip() or separator)
    )
    flat = pc.utf8_trim_whitespace(pieces.flatten())
    kept = pc.not_equal(flat, "").to_numpy(zero_copy_only=False)
    offsets = offsets_of(kept)[pieces.offsets.to_numpy()]
    return pa.LargeListArray.from_arrays(offsets, flat.filter(kept))


def _element(text: str) -> str | None:
    if text[0] not in "'\"":
        return None if text[0].isalpha() else text
    if "\\" not in text:
        return text[1:-1]
    try:
        return str(json.loads(text))
    except ValueError:
        return str(ast.literal_eval(text))
