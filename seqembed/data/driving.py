"""From GPS points to driving states: speeding up, steady or slowing, by left, straight or right."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from .arrays import Array
from .events import EventColumns, group_events
from .spelling import Spelling
from .tables import read_table

logger = logging.getLogger(__name__)
STATES = [f"{pace} {way}" for pace in ("slowing", "steady", "speeding up") for way in ("left", "straight", "right")]
_METRES_PER_DEGREE = 111_195
_STANDING = 5.0  # metres; a shorter leg's heading is noise
_GAP = 6  # times a track's median interval


def driving_states(
    points: Any,
    id: str = "id",
    time: str = "time",
    latitude: str = "latitude",
    longitude: str = "longitude",
    *,
    speed_change: float = 1.5,
    turn: float = 20.0,
    max_speed: float = 70.0,
    time_format: str | None = None,
    **spelling: Any,
) -> pd.DataFrame:
    """An event table for `Corpus.from_events`: ``id``, ``time``, ``item``, ``latitude``, ``longitude``, ``speed``.

    A point's state compares the leg that arrives with the leg that leaves. So the ends of a track have none, nor do
    the points beside a gap or a jump.

    Parameters
    ----------
    points : any table with a row per GPS fix, in any order.
    speed_change, turn : the metres per second and the degrees by which two legs must differ to be a manoeuvre.
    max_speed : in metres per second. A faster leg is a jump.
    time_format, spelling : as in `Corpus.from_events`.
    """
    table = read_table(
        points, "GPS", [id, time, latitude, longitude], Spelling(time_format=time_format, **spelling), others=False
    )
    table = replace(table, data=table.data.append_column("\0", pa.repeat("point", len(table))))
    tracks = group_events(table, EventColumns(id, "\0", [time], [latitude, longitude], ""))
    assert tracks.times is not None
    track = np.repeat(np.arange(len(tracks.ids)), tracks.lengths)
    fixes = pd.DataFrame({"track": track, "time": tracks.times, "north": tracks.values[latitude]})
    fixes["east"] = tracks.values[longitude]
    placed = (fixes["north"].abs() <= 90) & (fixes["east"].abs() <= 180) & fixes[["north", "east"]].any(axis=1)
    if placed.mean() < 0.5:
        raise InputError(f"Most of {latitude!r} and {longitude!r} are not degrees on Earth. Are the two swapped?")
    fixes = _without(fixes, ~placed.to_numpy(), "have no position")
    fixes = _without(fixes, _legs(fixes)[0][:-1] == 0, "repeat a time")
    seconds, metres, _ = _legs(fixes)
    jumps = metres > max_speed * seconds
    fixes = _without(fixes, jumps[:-1] & jumps[1:], "jump away and back")

    seconds, metres, heading = _legs(fixes)
    usual = pd.Series(seconds[:-1]).groupby(fixes["track"].to_numpy()).transform("median").to_numpy()
    speed = metres / seconds
    sound = (speed <= max_speed) & (seconds <= _GAP * np.append(usual, 0))
    change = np.diff(speed)
    swing = ((np.diff(heading) + 180) % 360 - 180) * (np.minimum(metres[:-1], metres[1:]) >= _STANDING)
    states = 3 * (1 + (change > speed_change) - (change < -speed_change)) + 1 + (swing > turn) - (swing < -turn)
    kept = sound[:-1] & sound[1:]
    fixes = fixes[kept]
    columns = {
        "id": tracks.ids.take(fixes["track"].to_numpy()).to_pandas(),
        "time": pd.to_datetime(fixes["time"].to_numpy(), unit="us"),
        "item": pd.Categorical.from_codes(states[kept], STATES),
        "latitude": fixes["north"].to_numpy(),
        "longitude": fixes["east"].to_numpy(),
        "speed": speed[1:][kept],
    }
    if lost := len(tracks.ids) - fixes["track"].nunique():
        logger.warning("%d of %d track(s) have no three sound points in a row, and so no state.", lost, len(tracks.ids))
    return pd.DataFrame(columns)


def _without(fixes: pd.DataFrame, faulty: Array, fault: str) -> pd.DataFrame:
    if not faulty.any():
        return fixes
    example = pd.Timestamp(fixes["time"].iloc[faulty.argmax()], unit="us")
    logger.warning("Left out %d point(s) that %s, such as one at %s.", faulty.sum(), fault, example)
    return fixes[~faulty]


def _legs(fixes: pd.DataFrame) -> tuple[Array, Array, Array]:
    """Seconds, metres and compass heading of the leg before each point and after the last; NaN between tracks."""
    track, time, north, east = (np.diff(fixes[name], prepend=np.nan, append=np.nan) for name in fixes)
    east = ((east + 180) % 360 - 180) * np.cos(np.radians(np.append(fixes["north"], 0) - north / 2))
    seconds = np.where(track == 0, time / 1e6, np.nan)
    return seconds, np.hypot(north, east) * _METRES_PER_DEGREE, np.degrees(np.arctan2(east, north))
