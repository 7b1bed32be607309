"""How a table's cells are spelt: what the user says, what the cells show, and what earlier input showed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

ID, ITEM, TIME = "<id>", "<item>", "<time>"  # keys of `Conventions`; any other column goes by its plain name
IMPLIED_MARKS: dict[str | None, str] = {",": ".", ";": ","}  # the decimal mark that goes with a separator


class Convention(TypedDict, total=False):
    """What was decided about one column. A corpus keeps it, and so does a model that is fitted on the corpus."""

    decimal: str
    separator: str | None  # of the file that had this decimal mark
    day_first: bool
    time_format: str
    unix: bool  # the numbers were real dates, so their size tells their unit
    clock: bool  # times of day, without a date
    as_spelt: bool  # 100.0 is a code of its own, and not 100
    classifier: list[str]  # the XES keys that make up an item
    assumed: bool  # neither the cells nor the user said so, and a model that knows better may read the column again


Conventions = Mapping[str, Convention]


@dataclass(frozen=True)
class Spelling:
    """What settles a table's ambiguities."""

    encoding: str = "utf-8"
    decimal: str | None = None
    day_first: bool | None = None
    time_format: str | None = None  # of every column of times that it fits
    separator: str | None = None  # of a text file's fields; "none" in another kind of file whose cells are text
    conventions: Conventions = field(default_factory=dict)  # of earlier input

    def usual(self, key: str, shown: Conventions | None = None) -> Convention:
        """How to read a column wherever its own cells leave a doubt. ``shown`` is what the table's columns prove."""
        usual: Any = dict(self.conventions.get(key, {}))
        for trait, given in (("decimal", self.decimal), ("day_first", self.day_first)):
            usual[trait] = self._inherited(trait, key, shown or {}) if given is None else given
        if self.time_format is not None:
            usual |= {"time_format": self.time_format, "unix": False}
        result: Any = {trait: value for trait, value in usual.items() if value is not None and trait != "assumed"}
        return result

    def _inherited(self, trait: str, key: str, shown: Mapping[str, Any]) -> Any:
        """From the column itself, from its earlier self, or from the other columns if they agree."""
        now = {name: one[trait] for name, one in shown.items() if trait in one}
        conventions: Mapping[str, Any] = self.conventions
        earlier = {
            name: one[trait]
            for name, one in conventions.items()
            if trait in one and (trait != "decimal" or self._takes_mark(one, is_own=name == key))
        }
        if any(earlier.get(name, value) != value for name, value in now.items()):
            earlier = {}  # this table was saved in another way
        for candidates in ([now.get(key)], [earlier.get(key)], now.values(), earlier.values()):
            found = set(candidates) - {None}
            if len(found) == 1:
                return found.pop()
        return None

    def _takes_mark(self, earlier: Convention, is_own: bool) -> bool:
        """Another separator that implies a decimal mark says that the table was saved in another way."""
        is_alike = earlier.get("separator") == self.separator
        if is_own:
            return is_alike or self.separator not in IMPLIED_MARKS
        return is_alike and not earlier.get("assumed")
