"""The options of every command that reads events."""

import inspect
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError

if TYPE_CHECKING:
    from ..data.corpus import Corpus

logger = logging.getLogger(__name__)


def _option(help: str, *names: str, panel: str = "Columns", **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, show_default=False, **more)


@dataclass
class Source:
    events: Annotated[
        str,
        typer.Argument(help="A file, glob or folder: CSV, Parquet, JSON Lines, xlsx, XES, or a .corpus from 'pack'."),
    ]
    id: Annotated[str | None, _option("The column that names the sequence. Default: id.")] = None
    item: Annotated[str | None, _option("The column that names the action. Default: item.")] = None
    time: Annotated[
        list[str] | None,
        _option("The column to order by, or 'none'. Repeat for a date and a time. Default: the column of times."),
    ] = None
    value: Annotated[list[str] | None, _option("A numeric event column. Repeat for more.")] = None
    attributes: Annotated[str | None, _option("A table with a row per id.", metavar="FILE")] = None
    attribute: Annotated[list[str] | None, _option("An attribute to use. Repeat for more. Default: all.")] = None
    categorical: Annotated[list[str] | None, _option("An attribute that only looks numeric. Repeat for more.")] = None
    session_gap: Annotated[str | None, _option("Split an id's events after a longer pause, such as 30min.")] = None
    item_separator: Annotated[
        str | None, _option("Split cells such as 'login > pay' at this text, or into 'letters'.", panel="Spelling")
    ] = None
    lines: Annotated[
        bool | None, _option("The file has a sequence on each line, and no header.", "--lines", panel="Spelling")
    ] = None
    encoding: Annotated[str, _option("Of text files. Default: utf-8.", panel="Spelling")] = "utf-8"
    decimal: Annotated[str | None, _option("The decimal mark: '.' or ','.", panel="Spelling")] = None
    day_first: Annotated[
        bool | None, _option("How to read 03/04/2021.", "--day-first/--month-first", panel="Spelling")
    ] = None
    time_format: Annotated[
        str | None, _option("Such as '%d.%m.%Y %H:%M'; or seconds, ms, us, ns, excel or elapsed.", panel="Spelling")
    ] = None

    @property
    def paths(self) -> list[str | Path | None]:
        return [self.events, self.attributes]

    @property
    def spelling(self) -> dict[str, Any]:
        return {
            "encoding": self.encoding,
            "decimal": self.decimal,
            "day_first": self.day_first,
            "time_format": self.time_format,
        }

    def read(
        self, model: Any = None, settings_only: bool = False, never: Sequence[str] = (), path: Path | None = None
    ) -> "Corpus":
        """Read the events. A model supplies the columns that no option names, and unless it only lends its
        settings, the attributes too. The columns in ``never`` are not features.
        With a ``path``, the corpus is built there."""
        from ..data.conventions import reread
        from ..data.corpus import Corpus
        from ..data.packed import is_packed

        features = None if model is None or settings_only else model.features_
        if is_packed(self.events) and path is None:
            if self != Source(self.events, **self.spelling):
                raise InputError("A corpus file has its columns and attributes already. Give those options to 'pack'.")
            corpus = Corpus.open(self.events)
        else:
            options = {} if model is None else model.reading_options()
            if settings_only and model is not None:
                options = model.columns_ | {"conventions": options["conventions"]}
            corpus = Corpus.from_events(self.events, path=path, **options | self._options())
        corpus = corpus.without(*never)
        logger.info("Read %s.", repr(corpus).removeprefix("Corpus(")[:-1])
        if features is not None:
            corpus = Corpus.from_contents(reread(corpus.contents, features.conventions))
            features.report_unknown(corpus.contents)
        return corpus

    def _options(self) -> dict[str, Any]:
        given = {
            "id": self.id,
            "item": self.item,
            "time": self.time,
            "values": self.value,
            "attribute_columns": self.attribute,
            "categorical": self.categorical,
            "session_gap": self.session_gap,
        }
        options = {name: value for name, value in given.items() if value} | self.spelling
        options |= {"attributes": self.attributes, "lines": self.lines}
        options |= {} if self.item_separator is None else {"item_separator": self.item_separator}
        if (self.attribute or self.categorical) and not self.attributes:
            raise InputError("--attribute and --categorical choose columns of a table: give it with --attributes FILE.")
        return options | ({"time": None} if list(map(str.lower, self.time or [])) == ["none"] else {})


def reads_events(command: Callable[..., None]) -> Callable[..., None]:
    """Spread a command's first parameter, a `Source`, into options."""

    @wraps(command)
    def spread(**options: Any) -> None:
        command(Source(**{field.name: options.pop(field.name) for field in fields(Source)}), **options)

    own = list(inspect.signature(command).parameters.values())[1:]
    parameters = [one.replace(kind=one.KEYWORD_ONLY) for one in (*inspect.signature(Source).parameters.values(), *own)]
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {one.name: one.annotation for one in parameters}
    return spread
