"""Numbers as people write them: with either decimal mark, digit groups, a currency or a percent sign."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError
from .cells import decoded, first_match, is_text, spread_sample, to_arrow, without_placeholders
from .spelling import IMPLIED_MARKS, Convention, Spelling

OTHER_MARK = {".": ",", ",": "."}
_PLAIN_NUMBERS = pa.float64(), pa.int64()
_SPACE = "[ \u00a0\u202f]"
_FULL_WIDTH = "^[\uff05-\uff19]+$"
_GROUP_SPACE = "[ '\u2019\u00a0\u202f]"
CURRENCY = r"(?:(?:US|[ACRS]|AU|CA|HK|NZ)?\p{Sc}|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr|zł|元)"
_PATTERN = (
    r"(?i)^[+-]?((([1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}|\d+)({mark}\d*)?|{mark}\d+)"
    r"(e[+-]?\d+)?|inf|infinity)$"
)
_NUMBER = {".": _PATTERN.format(group=",", mark=r"\."), ",": _PATTERN.format(group=r"\.", mark=",")}
# A mark that cannot group digits, and two marks that can do nothing else.
_PROOFS = [r"\.(\d{0,2}|\d{4,})(\D|$)", r",(\d{0,2}|\d{4,})(\D|$)", r"(^|\D)(0|\d{4,})[.,]", r"[.,].*[.,]"]


def bare_numbers(text: Any) -> Any:
    """Without placeholders, digit-group spaces, currencies and percent signs."""
    text = without_placeholders(text)
    if not pc.any(pc.match_substring_regex(text, r"[^-0-9.,]|-$")).as_py():
        return text
    text = pc.if_else(pc.match_substring_regex(text, _FULL_WIDTH), pc.utf8_normalize(text, "NFKC"), text)
    rewrites = [
        ("\u2212", "-"),
        (rf"^([-+(]?){_SPACE}*{CURRENCY}{_SPACE}*(.)", r"\1\2"),
        (rf"(\d){_SPACE}*(?:{CURRENCY}|%)(\)?)$", r"\1\2"),
        (r"^\((\d.*)\)$", r"-\1"),  # as accountants write a loss
        (r"^(\d.*)-$", r"-\1"),
        (rf"(\d){_GROUP_SPACE}(\d{{3}})", r"\1\2"),
        (rf"(\d{{4}}){_GROUP_SPACE}(\d{{3}})", r"\1\2"),
    ]
    text = pc.replace_substring_regex(text, rf"^\(({CURRENCY}.*)\)$", r"-\1")
    for pattern, replacement in rewrites:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def are_numbers(text: Any) -> dict[str, Any]:
    """Per decimal mark, which cells are numbers under it."""
    bare = bare_numbers(text)
    return {mark: pc.match_substring_regex(bare, pattern) for mark, pattern in _NUMBER.items()}


def number_witnesses(column: Any) -> pa.Array:
    """A few cells that show all that the whole column shows of its decimal mark."""
    column = decoded(column)
    sample = spread_sample(column)
    if not is_text(column) or len(sample) == len(column) or len(_possible_marks(sample)) < len(_NUMBER):
        return sample
    marked = column.filter(pc.or_(pc.match_substring(column, "."), pc.match_substring(column, ",")))
    return pa.concat_arrays([sample, *(first_match(marked, pattern) for pattern in [*_PROOFS, r"\.", ","])])


def _possible_marks(text: Any) -> list[str]:
    return [mark for mark, fits in are_numbers(text).items() if pc.all(fits, min_count=0).as_py()]


def proven_mark(witnesses: pa.Array) -> Convention:
    marks = _possible_marks(witnesses) if is_text(witnesses) else []
    return {"decimal": marks[0]} if len(marks) == 1 else {}


def number_convention(witnesses: pa.Array, name: str, spelling: Spelling, usual: Convention) -> Convention:
    """The column's decimal mark: as given, as its cells prove, as is ``usual``, or as its separator implies."""
    if not is_text(witnesses):
        return {}
    mark = spelling.decimal or proven_mark(witnesses).get("decimal") or usual.get("decimal")
    if mark is not None:
        return {"decimal": mark, "separator": spelling.separator}
    if not _possible_marks(witnesses):
        _refuse_words(witnesses, name, list(_NUMBER))
    commas, points = first_match(witnesses, ","), first_match(witnesses, r"\.")
    if not len(commas) and not len(points):
        return {}
    if len(first_match(witnesses, "[$£¥]")) and not len(points):
        mark = "."
    elif spelling.separator == ";":
        mark = None if len(points) else ","
    else:
        mark = IMPLIED_MARKS.get(spelling.separator, None if len(commas) else ".")
    if mark is None:
        example = (commas if len(commas) else points)[0].as_py()
        raise InputError(
            f"Column {name!r}: {example!r} may have a decimal mark or a thousands mark. "
            "Name the decimal mark with decimal='.' or decimal=',' (--decimal)."
        )
    return {"decimal": mark, "separator": spelling.separator, "assumed": True}


def as_numbers(column: Any, name: str, spelling: Spelling, usual: Convention | None = None) -> NDArray[np.float64]:
    """Decide how a column is spelt, and read it."""
    if column.type in _PLAIN_NUMBERS:
        return read_numbers(column, name, {})
    return read_numbers(column, name, number_convention(number_witnesses(column), name, spelling, usual or {}))


def read_numbers(column: Any, name: str, convention: Convention) -> NDArray[np.float64]:
    """Floats, with NaN where a value is missing. ``12%`` is 0.12, as in a spreadsheet."""
    if column.type not in _PLAIN_NUMBERS:
        column = _as_floats(decoded(column), name, convention.get("decimal", "."))
    return np.asarray(column.to_numpy(zero_copy_only=False), np.float64)


def read_otherwise(column: Any, name: str, convention: Convention) -> NDArray[np.float64]:
    """The numbers under the decimal mark that was not assumed."""
    return read_numbers(column, name, {"decimal": OTHER_MARK[convention["decimal"]]})


def _as_floats(column: Any, name: str, mark: str) -> Any:
    if pa.types.is_duration(column.type):
        return pc.divide(column.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    if is_text(column) and mark == ",":
        return _from_text(column, name, mark)
    try:
        return column.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        return _from_text(column, name, mark)
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"Column {name!r} should hold numbers, and holds {column.type}.") from error


def _from_text(column: Any, name: str, mark: str) -> Any:
    coded = to_arrow(pc.dictionary_encode(column))
    distinct, bare = coded.dictionary, bare_numbers(coded.dictionary)
    if not pc.all(pc.match_substring_regex(bare, _NUMBER[mark]), min_count=0).as_py():
        _refuse_words(distinct, name, [mark])
    currencies = pc.extract_regex(distinct, f"(?P<sign>{CURRENCY})").flatten()[0].drop_null().unique().to_pylist()
    if len(currencies) > 1:
        raise InputError(
            f"Column {name!r} holds amounts in {currencies[0]} and in {currencies[1]}. Convert them to one."
        )
    numbers = pc.replace_substring(pc.replace_substring(bare, OTHER_MARK[mark], ""), ",", ".").cast(pa.float64())
    numbers = pc.if_else(pc.match_substring(distinct, "%"), pc.divide(numbers, 100.0), numbers)
    return numbers.take(coded.indices)


def _refuse_words(text: Any, name: str, marks: list[str]) -> None:
    fits = are_numbers(text)
    closest = max(marks, key=lambda mark: pc.sum(fits[mark]).as_py() or 0)
    example = text.filter(pc.invert(fits[closest]))[0].as_py()
    raise InputError(f"Column {name!r} should hold numbers, and holds {example!r}.")
