"""What is guessed about an event table is decided once, kept, and used for later input."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .arrays import Array
from .attributes import typed
from .cells import to_arrow
from .codes import code_convention, code_witnesses
from .contents import Contents
from .names import plain
from .numbers import number_convention, number_witnesses, proven_mark
from .spelling import ID, ITEM, TIME, Convention, Conventions, Spelling
from .tables import CLASSIFIER, Table
from .time_numbers import SECONDS_PER
from .times import as_times, given_convention, proven_day_order, time_convention, time_witnesses

Witnesses = dict[str, pa.Array]
# How 0.2.1 read every table, for the models and corpus files that it wrote.
FORMAT_1: Conventions = {
    ID: {"as_spelt": True},
    ITEM: {"as_spelt": True, "classifier": ["concept:name"]},
    TIME: {"time_format": "elapsed"},
}


def witnesses_of(events: Table) -> Witnesses:
    """Per column of `usable_events`, the few cells that decide how it is read."""
    finders = {ID: code_witnesses, ITEM: code_witnesses, TIME: time_witnesses}
    return {
        name: finders.get(name, number_witnesses)(events.data[name])
        for name in events.data.column_names
        if not name.startswith("\0")
    }


def decide(witnesses: Witnesses, events: Table, time_name: str) -> Conventions:
    """A convention for each column of the events, beside those of earlier input that they do not replace."""
    spelling = events.spelling
    values = [name for name in witnesses if name not in (ID, ITEM, TIME)]
    shown = {plain(name): proven_mark(witnesses[name]) for name in values}
    decided = {key: code_convention(witnesses[key], spelling.separator, spelling.usual(key)) for key in (ID, ITEM)}
    if CLASSIFIER in events.notes:
        decided[ITEM]["classifier"] = events.notes[CLASSIFIER]
    if TIME in witnesses:
        shown[TIME] = proven_mark(witnesses[TIME]) | proven_day_order(witnesses[TIME])
        decided[TIME] = given_convention(witnesses[TIME], time_name, spelling, spelling.usual(TIME, shown))
    for name in values:
        decided[plain(name)] = number_convention(witnesses[name], name, spelling, spelling.usual(plain(name), shown))
    earlier = {key: one for key, one in spelling.conventions.items() if key not in decided}
    return earlier | decided


def reread(contents: Contents, known: Conventions) -> Contents:
    """With whatever was only assumed about these sequences read as a model's own data was: by what is ``known``."""
    own = contents.conventions
    if not known or own == known:
        return contents
    changed: dict[str, Convention] = {}
    values, attributes = dict(contents.values), dict(contents.attributes)
    for name in [*values, *attributes]:
        assumed = own.get(plain(name), {})
        if not assumed.get("assumed") or "decimal" not in assumed:
            continue
        spelling = Spelling(separator=assumed.get("separator"), conventions=known)
        usual = spelling.usual(plain(name))
        if usual.get("decimal", assumed["decimal"]) == assumed["decimal"]:
            continue
        changed[plain(name)] = usual
        if name in contents.other_values:
            values[name] = contents.other_values[name]
        elif name in attributes:
            attributes[name] = typed(attributes[name].cells, name, spelling, usual)[0]
    contents = replace(contents, values=values, attributes=attributes).with_conventions(changed)
    return _by_classifier(_by_time_format(contents, known), known.get(ITEM, {}).get("classifier", []))


def _by_time_format(contents: Contents, known: Conventions) -> Contents:
    own, usual = contents.conventions.get(TIME, {}), known.get(TIME, {})
    if contents.times is None or not own.get("assumed") or usual.get("time_format") in (None, own["time_format"]):
        return contents
    microseconds = SECONDS_PER[own["time_format"]] * 1e6
    convention = time_convention(time_witnesses(pa.array(contents.times / microseconds)), "time", Spelling(), usual)
    if convention.get("time_format") in (None, own["time_format"]):
        return contents

    def converted(times: Array) -> Array:
        return as_times(pa.array(times / microseconds), "time", Spelling(), convention)

    cutoffs: Any = contents.cutoffs
    cutoffs = cutoffs and (cutoffs[0], converted(cutoffs[1]), cutoffs[2])
    contents = replace(contents, times=converted(contents.times), cutoffs=cutoffs)
    if (contents.gaps() < 0).any():
        raise InputError(f"The model's times are written as {convention['time_format']!r}. Give that as time_format=.")
    return contents.with_conventions({TIME: convention})


def _by_classifier(contents: Contents, keys: Sequence[str]) -> Contents:
    """A model that was fitted on the activities alone reads ``fix+start`` as ``fix``."""
    own: Mapping[str, Any] = contents.conventions.get(ITEM, {})
    surplus = len(own.get("classifier", [])) - len(keys)
    if not keys or surplus <= 0 or own["classifier"][: len(keys)] != list(keys):
        return contents
    names = pc.replace_substring_regex(contents.items, rf"(\+[^+]*){{{surplus}}}$", "")
    coded = to_arrow(names).dictionary_encode()
    codes = np.asarray(coded.indices.to_numpy()[contents.codes], np.int32)
    shorter: Convention = {"as_spelt": own["as_spelt"], "classifier": list(keys)}
    return replace(contents, items=coded.dictionary, codes=codes).with_conventions({ITEM: shorter})
