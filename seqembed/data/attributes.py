"""A row of attributes per sequence. Each column is a category, a number or a date."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .arrays import Array
from .cells import as_text, decoded, is_number, is_text, to_arrow
from .cells import without_placeholders as present
from .codes import code_convention, code_witnesses, read_codes
from .names import plain
from .numbers import CURRENCY, are_numbers, number_convention, number_witnesses, proven_mark, read_numbers
from .spelling import Convention, Conventions, Spelling
from .tables import Table
from .times import DATE, NO_TIME, proven_day_order, read_times, time_convention, time_witnesses

logger = logging.getLogger(__name__)
Kind = Literal["category", "number", "date"]
MAX_COLUMNS = 2_000
_TRUTHS = pa.array(["true", "false"], pa.large_string())
_NEVER_FEATURES = ("label", "split", "cutoff")


@dataclass(frozen=True)
class Column:
    """The cells as they came, so that a model can read them as categories whatever they looked like here."""

    kind: Kind
    cells: pa.Array
    numbers: Array | None = None  # dates as seconds since 1970; NaN is missing

    def take(self, rows: Array) -> "Column":
        """Row -1 is a missing value."""
        cells = self.cells.take(pa.array(rows, mask=rows < 0))
        if self.numbers is None:
            return Column(self.kind, cells)
        numbers = np.full(len(rows), np.nan)
        numbers[rows >= 0] = self.numbers[rows[rows >= 0]]
        return Column(self.kind, cells, numbers)

    def text(self) -> pa.Array:
        """Categories, with every spelling of true and false as one."""
        text = pc.utf8_trim_whitespace(as_text(self.cells))
        lower = pc.utf8_lower(text)
        return pc.if_else(pc.is_in(lower, _TRUTHS), lower, text)

    def to_series(self) -> pd.Series:
        if self.numbers is None:
            return self.text().to_pandas()
        return pd.Series(pd.to_datetime(self.numbers, unit="s") if self.kind == "date" else self.numbers)


Attributes = dict[str, Column]


def read_attributes(
    table: Table, id_column: str | None, chosen: Sequence[str] | None, categorical: Sequence[str]
) -> tuple[Attributes, Conventions]:
    """The ``chosen`` columns; by default all but the id, a label, a split, a cutoff and a saved row index."""
    if chosen is None:
        chosen = [name for name in table.data.column_names if name != id_column]
        left_out = [
            name
            for name in chosen
            if plain(name) in ("", *_NEVER_FEATURES) or name.startswith(("Unnamed: ", "__index_level_"))
        ]
        if left_out:
            logger.info("Not used as attributes: %s.", ", ".join(map(repr, left_out)))
        chosen = [name for name in chosen if name not in left_out]
    if len(chosen) > MAX_COLUMNS:
        raise InputError(f"{table.title} has {len(chosen):,} attribute columns; the limit is {MAX_COLUMNS:,}.")
    marked = {table.resolve(name, "categorical= (--categorical)") for name in categorical}
    names = [table.resolve(name, "attribute_columns= (--attribute)") for name in chosen]
    cells = {name: to_arrow(table.data[name]) for name in names}
    kinds: dict[str, Kind] = {name: "category" if name in marked else _kind(cells[name], name) for name in names}
    witnesses = {name: _witnesses(cells[name], kinds[name]) for name in names}
    proofs = {"number": proven_mark, "date": proven_day_order}
    shown = {plain(name): proofs[kinds[name]](witnesses[name]) for name in names if kinds[name] in proofs}
    attributes, conventions = {}, {}
    for name in names:
        usual = table.spelling.usual(plain(name), shown)
        convention = _convention(witnesses[name], kinds[name], name, table.spelling, usual)
        attributes[name] = _read(cells[name], kinds[name], name, convention)
        conventions[plain(name)] = convention
    return attributes, conventions


def typed(
    cells: Any, name: str, spelling: Spelling, usual: Convention, categorical: bool = False
) -> tuple[Column, Convention]:
    """One column by itself, and how it was spelt."""
    cells = to_arrow(cells)
    kind: Kind = "category" if categorical else _kind(cells, name)
    convention = _convention(_witnesses(cells, kind), kind, name, spelling, usual)
    return _read(cells, kind, name, convention), convention


def _witnesses(cells: pa.Array, kind: Kind) -> pa.Array:
    return {"category": code_witnesses, "number": number_witnesses, "date": time_witnesses}[kind](decoded(cells))


def _convention(witnesses: pa.Array, kind: Kind, name: str, spelling: Spelling, usual: Convention) -> Convention:
    if kind == "category":
        return code_convention(witnesses, spelling.separator, usual)
    return (number_convention if kind == "number" else time_convention)(witnesses, name, spelling, usual)


def _read(cells: pa.Array, kind: Kind, name: str, convention: Convention) -> Column:
    cells = decoded(cells)
    if pa.types.is_nested(cells.type):
        raise InputError(f"Attribute {name!r} holds lists or records. Give one plain value per row.")
    if kind == "number":
        return Column(kind, cells, read_numbers(cells, name, convention))
    if kind == "date":
        times = read_times(cells, name, convention).times
        return Column(kind, cells, np.where(times == NO_TIME, np.nan, times / 1e6))
    return Column(kind, read_codes(cells, convention))


def _kind(cells: pa.Array, name: str) -> Kind:
    if pa.types.is_dictionary(cells.type):
        return "category"
    cells = decoded(cells)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return "date"
    if pa.types.is_integer(cells.type) and (cells.to_numpy(zero_copy_only=False) >= 10**15).any():
        return "category"
    if is_number(cells) or pa.types.is_duration(cells.type):
        return "number"
    if not is_text(cells) or not len(distinct := present(cells.unique()).drop_null()):
        return "category"
    if pc.any(pc.match_substring_regex(distinct, r"^(0\d+|\d{16,})$")).as_py():
        return "category"  # codes, such as 007, that a number would not keep
    if pc.all(pc.match_substring_regex(distinct, r"^-?\d+(\.\d+)?$")).as_py():
        return "number"
    if not pc.any(pc.match_substring_regex(distinct, rf"{DATE}|^[^\pL]|^inf|^{CURRENCY}")).as_py():
        return "category"
    numeric = max(are_numbers(distinct).values(), key=lambda fits: pc.sum(fits).as_py())
    tests: dict[Kind, Any] = {"number": numeric, "date": pc.match_substring_regex(distinct, DATE)}
    for kind, fits in tests.items():
        odd = distinct.filter(pc.invert(fits))
        if not len(odd):
            return kind
        if len(odd) <= 0.05 * len(distinct):
            raise InputError(
                f"Attribute {name!r} holds {kind}s and also {odd[0].as_py()!r}. Mend or empty such cells, "
                "or mark the column with categorical= (--categorical)."
            )
    return "category"
