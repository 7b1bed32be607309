"""Cells that hold whole sequences, such as ``login > pay`` or ``ACGT``, where single items were expected."""

import re
from statistics import median

from ..errors import InputError
from .contents import Contents

LETTERS = "letters"  # the item_separator that makes an item of every letter
_SEPARATORS = ("->", ">", "→", "|", ";", "~", ",", " ")
_SAMPLE = 1000
_MANY = 20  # cells; with fewer, every id may have one event by chance


def refuse_joined_items(contents: Contents, name: str, is_familiar: bool) -> None:
    """``is_familiar`` says that earlier input had single items, so that only the plainest case is refused."""
    cells = contents.items.take(contents.codes[:_SAMPLE]).to_pylist()
    one_each = bool(contents.lengths.max() == 1)
    for separator in _SEPARATORS:
        if 2 * sum(separator in cell for cell in cells) < len(cells):
            continue
        rows = [[piece.strip() for piece in cell.split(separator) if piece.strip()] for cell in cells]
        if 2 * sum(len(row) > 1 for row in rows) < len(rows) or max(map(len, rows), default=0) < 3:
            continue
        shares_pieces = sum(map(len, rows)) >= 2 * len({piece for row in rows for piece in row})
        is_plain = one_each and shares_pieces
        is_likely = _are_free_lists(rows, shares_pieces) or (one_each and (separator != " " or len(rows) >= _MANY))
        if is_plain or (is_likely and not is_familiar):
            raise _refusal(name, cells, separator)
        return
    if not is_familiar and _are_letter_strings(cells, one_each):
        raise _refusal(name, cells, LETTERS)


def _are_free_lists(rows: list[list[str]], shares_pieces: bool) -> bool:
    """Lists of numbers, or of pieces that stand anywhere. In a name or a category's path, a word has its place."""
    pieces = [piece for row in rows for piece in row]
    if len(set(map(len, rows))) == 1:
        return False
    if all(re.fullmatch(r"[A-Za-z_]*\d+", piece) for piece in pieces):
        return True
    mobile = {row[0] for row in rows if len(row) > 1} & {row[-1] for row in rows if len(row) > 1}
    return shares_pieces and sum(piece in mobile for piece in pieces) >= 0.7 * len(pieces)


def _are_letter_strings(cells: list[str], one_each: bool) -> bool:
    """Strings of letters that seldom repeat, and are too long or too alike to be words."""
    if not cells or not all(re.fullmatch(r"[A-Z*-]+|[a-z*-]+", cell) for cell in cells):
        return False
    length, alphabet = median(map(len, cells)), set("".join(cells))
    if 2 * len(set(cells)) <= len(cells) or ("-" in alphabet and length < 40):
        return False
    if not one_each:
        return length >= 40
    return (
        length >= 20
        or (length >= 6 and len(alphabet) <= 4)
        or (length >= 6 and len(cells) >= _MANY and cells[0].isupper())
    )


def _refusal(name: str, cells: list[str], separator: str) -> InputError:
    return InputError(
        f"Column {name!r} holds values such as {max(cells, key=len)[:60]!r}. If those are whole sequences, give "
        f"item_separator={separator!r} (--item-separator {separator!r}); if single items, item_separator='' "
        "(--item-separator '')."
    )
