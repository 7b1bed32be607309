"""Which columns of an event table hold its times, and a date and a time of day as one column."""

import logging
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .cells import as_text, decoded, is_number, is_period, is_text, to_arrow, without_placeholders
from .names import matching, plain
from .spelling import TIME
from .tables import Table
from .time_numbers import ELAPSED, SECONDS_PER, digits_of, padded
from .times import CLOCK, DATE, SHORT_DATE, numeric_if_whole

logger = logging.getLogger(__name__)
_TIME_NAMES = {"timestamp", "ts", "datetime", "date", "epoch"}  # whatever numbers such a column holds
_TIME_WORDS = _TIME_NAMES | {"time", "unix", "unixtime", "stamp", "at", "t", "when", "created"}
_OTHER_WORDS = {"birth", "birthday", "birthdate", "born", "dob", "duration", "length", "spent"}  # no event's time
_SMALLEST_DATE = 19_000_101  # as digits or as Unix time
_LARGEST_CLOCK = 240_000  # as digits or as seconds
_MIDNIGHT = r"[ T]00:00(:00(\.0+)?)?(Z|\+0000)?$"


def chosen_times(head: Table, time: str, taken: Sequence[str]) -> list[str]:
    """The columns that ``time`` stands for, by a table's first rows. Those ``taken`` have another job."""
    kinds = {
        name: _kind(name, cells)
        for name, cells in zip(head.data.column_names, head.data.columns, strict=True)
        if name and not matching(name, taken) and not name.startswith(("case:", "\0"))
    }
    kinds |= {name: "" for name in kinds if _OTHER_WORDS.intersection(_words(name))}
    if time == "auto" and not head.has("time"):
        return _only_times(head, [name for name, kind in kinds.items() if kind in ("date", "clock")])
    time = "time" if time == "auto" else time
    known = head.spelling.usual(TIME).get("time_format", "")
    if len(matching(time, kinds)) != 1 or known == ELAPSED or known in SECONDS_PER:
        return [time]
    [own] = matching(time, kinds)
    kind = kinds.pop(own)
    named = [name for name in kinds if plain(name) == "date"]
    dates = named or [name for name in kinds if kinds[name] == "date"]
    if kind == "clock" and named and not known:
        logger.info("Joining %r and %r into one time.", named[0], own)
        return [named[0], time]
    if (kind == "clock" and dates) or (kind == "small" and named and not re.search("%[dj]", known)):
        raise InputError(
            f"{head.title}: {own!r} may be a time of day, with its date in {dates[0]!r}. To join them, give "
            f"time={[dates[0], own]!r} (--time {dates[0]} --time {own}). If its times count from a start, give "
            f"time_format={ELAPSED!r} (--time-format)."
        )
    return [time]


def _only_times(head: Table, names: list[str]) -> list[str]:
    if len(names) > 1:
        raise InputError(
            f"{head.title} has several columns of times: {', '.join(map(repr, names))}. Name one with time= (--time), "
            "or a date and a time of day to join, or keep the table's order with time=None (--time none)."
        )
    if names:
        logger.info("Ordering events by %r.", names[0])
    return names


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _kind(name: str, cells: Any) -> str:
    """``"date"``, with or without a time of day; ``"clock"``; ``"small"`` for numbers that may be one; or ``""``."""
    cells = decoded(to_arrow(cells))
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        cells = decoded(cells.flatten())
    if pa.types.is_temporal(cells.type):
        return "clock" if pa.types.is_time(cells.type) else "small" if pa.types.is_duration(cells.type) else "date"
    cells = (without_placeholders(cells) if is_text(cells) else cells).drop_null()
    if not len(cells) or not (is_text(cells) or is_number(cells)):
        return ""
    words = _words(name)
    if is_text(cells) and _mostly(cells, DATE):
        return "date"
    if is_text(cells) and _mostly(cells, SHORT_DATE) and _TIME_WORDS.intersection(words):
        return "date"
    if is_text(cells) and _mostly(cells, CLOCK):
        return "clock"
    if is_text(cells):
        cells = pc.replace_substring(cells.filter(pc.match_substring_regex(cells, r"^\d+([.,]\d+)?$")), ",", ".")
    numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if not len(numbers):
        return ""
    is_dated = np.median(numbers) >= _SMALLEST_DATE and _TIME_WORDS.intersection(words)
    if is_dated or "".join(words) in _TIME_NAMES or "timestamp" in words:
        return "date"
    return "small" if numbers.max() < _LARGEST_CLOCK else ""


def _mostly(text: pa.Array, pattern: str) -> bool:
    return bool(2 * pc.sum(pc.match_substring_regex(text, pattern)).as_py() > len(text))


def time_column(table: Table, names: Sequence[str]) -> Any:
    """One column as it is, or several joined by spaces."""
    columns = [table.column(name) for name in names]
    if len(columns) == 1:
        cells = columns[0]
        return to_arrow(cells.to_pandas().dt.start_time) if is_period(cells) else numeric_if_whole(decoded(cells))
    time_format = table.spelling.usual(TIME).get("time_format", "")
    texts = [_part_text(decoded(column)) for column in columns]
    if "%" not in time_format:
        texts.sort(key=lambda text: bool(pc.all(pc.match_substring_regex(text[:100], CLOCK)).as_py()))
        texts[0] = pc.replace_substring_regex(texts[0], r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3")
        if not pc.any(pc.utf8_is_digit(texts[0])).as_py():  # or an error shows the cells as they are
            texts[-1] = pc.replace_substring_regex(texts[-1], r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3")
    elif digits_of(time_format):
        texts[-1] = padded(texts[-1], "".join(re.findall("%[HMSf]", time_format)))
    elif len(time_format.split()) == len(texts):
        texts = list(map(padded, texts, time_format.split()))
    return pc.binary_join_element_wise(*texts, pa.scalar("" if digits_of(time_format) else " ", pa.large_string()))


def _part_text(column: Any) -> pa.Array:
    if pa.types.is_duration(column.type):
        column = column.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.time64("us"))
    if pa.types.is_timestamp(column.type):
        column = pc.local_timestamp(column)
    text = pc.replace_substring_regex(without_placeholders(as_text(column)), r"\.0+$", "")
    return pc.replace_substring_regex(text, rf"^([^:]{{6,}}?){_MIDNIGHT}", r"\1")
