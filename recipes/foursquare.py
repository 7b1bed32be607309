"""The Foursquare check-ins, for the recipes on regions and on users."""

from pathlib import Path

import pandas as pd
from common import find

_COLUMNS = ["user", "venue", "category_id", "category", "latitude", "longitude", "offset", "time"]


def read_checkins(folder: Path) -> pd.DataFrame:
    """In order of time, on the local clock."""
    table = pd.read_csv(find(folder, "dataset_TSMC2014_*.txt*"), sep="\t", names=_COLUMNS, encoding="latin-1")
    table["time"] = pd.to_datetime(table["time"].str[4:], format="%b %d %H:%M:%S +0000 %Y")
    table = table.sort_values("time", kind="stable", ignore_index=True)
    return table.assign(time=table["time"] + pd.to_timedelta(table["offset"], "min"))


def split_in_time(checkins: pd.DataFrame, share: float = 0.7) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The earlier check-ins, which are embedded, and the later ones, which are predicted."""
    cut = round(len(checkins) * share)
    return checkins.iloc[:cut], checkins.iloc[cut:]
