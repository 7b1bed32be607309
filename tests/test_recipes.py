"""Each recipe, on a few invented rows in its publisher's layout."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqembed as se
from seqembed.networks.graphs import fitting

RECIPES = Path(__file__).parents[1] / "recipes"
RNG = np.random.default_rng(0)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(name, column=1):
        monkeypatch.syspath_prepend(RECIPES)
        monkeypatch.setattr(sys, "argv", [name, "--data", str(tmp_path), "--out", str(tmp_path / "out")])
        runpy.run_path(str(RECIPES / f"{name}.py"), run_name="__main__")
        assert (tmp_path / "out" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("seqembed ")]
        return float(rows[-1].split()[column])  # by default the first figure, such as the ROC AUC

    return run


def test_hdfs(run, tmp_path):
    (tmp_path / "hdfs_train").write_text("5 22 5 11 9 \n22 5 5 11 9 26 \n" * 50)
    (tmp_path / "hdfs_test_abnormal").write_text("5 22 \n" * 20)
    assert run("hdfs") == 1


def test_wikispeedia(run, tmp_path):
    pages = {"Atom": "Science.Physics", "Cell": "Science.Biology", "%C3%89ire": "Geography.Europe"}
    (tmp_path / "categories.tsv").write_text("# note\n\n" + "".join(f"{a}\tsubject.{b}\n" for a, b in pages.items()))
    paths = ["Atom;Cell;<;%C3%89ire", "Cell;Atom"] * 50 + ["%C3%89ire;Atom"] * 5
    (tmp_path / "paths_finished.tsv").write_text(
        "# note\n" + "".join(f"ab\t1227628729\t15\t{path}\tNULL\n" for path in paths)
    )
    assert run("wikispeedia") > 0.95


def test_ticketing(run, tmp_path):
    for name, table in zip(("events", "attributes", "truth"), se.make_ticketing(200, 0.015), strict=True):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    assert run("ticketing") > 0.9
    assert (tmp_path / "out" / "ticketing-dendrograms.png").exists()


def test_travel_orders_submits_every_test_user_in_order(run, tmp_path):
    for part, users in (("train", np.arange(150) + 10**11), ("test", RNG.permutation(20) + 2 * 10**11)):
        actions = pd.DataFrame({"userid": np.repeat(users[1:], 3), "actionTime": np.tile([0, 9, 70], len(users) - 1)})
        actions.assign(actionType=5 + actions["userid"] % 2).to_csv(tmp_path / f"action_{part}.csv", index=False)
        pd.DataFrame({"userid": users, "province": "上海"}).to_csv(tmp_path / f"userProfile_{part}.csv", index=False)
        labels = {"orderType": users % 2} if part == "train" else {}
        pd.DataFrame({"userid": users, **labels}).to_csv(tmp_path / f"orderFuture_{part}.csv", index=False)
    assert run("travel_orders") > 0.95
    submission = pd.read_csv(tmp_path / "out" / "submission.csv")
    assert submission["userid"].tolist() == users.tolist()
    assert submission["orderType"].round().tolist()[1:] == (users % 2).tolist()[1:]


def test_online_retail(run, tmp_path):
    visits = [(customer, day) for customer in range(80) for day in range(0, 370 if customer % 2 else 60, 30)]
    lines = pd.DataFrame(visits, columns=["CustomerID", "day"]).assign(StockCode="85123A", Quantity=6, UnitPrice=2.5)
    lines["InvoiceDate"] = pd.Timestamp("2010-12-01") + pd.to_timedelta(lines["day"], "D")
    lines.assign(Country="France").to_parquet(tmp_path / "retail.parquet")
    assert run("online_retail") > 0.95


def test_bpic2012(run, tmp_path):
    def trace(case):
        steps = [f"W_{case % 2}"] * 20 + ["A_ACTIVATED" if case % 2 else "A_DECLINED"]
        times = pd.date_range(pd.Timestamp("2011-10-01", tz="UTC") + pd.Timedelta(days=case), periods=21, freq="min")
        events = "".join(
            f'<event><string key="concept:name" value="{step}"/><string key="lifecycle:transition" value="COMPLETE"/>'
            f'<date key="time:timestamp" value="{time.isoformat()}"/></event>'
            for step, time in zip(steps, times, strict=True)
        )
        return (
            f'<trace><string key="concept:name" value="{case}"/><string key="AMOUNT_REQ" value="500"/>{events}</trace>'
        )

    (tmp_path / "log.xes").write_text(f"<log>{''.join(map(trace, range(80)))}</log>")
    assert run("bpic2012") > 0.95


@pytest.fixture
def briefly(monkeypatch):
    """One seed and few updates."""
    monkeypatch.syspath_prepend(RECIPES)
    monkeypatch.setattr("graph_rivals.SEEDS", 1)
    monkeypatch.setattr(fitting, "_FEWEST_UPDATES", 40)
    monkeypatch.setattr(fitting, "_MOST_UPDATES", 40)


@pytest.fixture
def checkins(tmp_path):
    """Regions differ in how busy they are, and users in what they like."""
    rng = np.random.default_rng(0)
    users, regions = rng.integers(60, size=6000), rng.choice(25, 6000, p=np.arange(5, 30) / np.arange(5, 30).sum())
    kinds = users % 3 * 4 + rng.integers(4, size=6000)
    kinds[-3:] = (kinds[-3:] + 4) % 12  # a few try something new
    times = pd.date_range("2012-04-03", periods=6000, freq="10min").strftime("%a %b %d %H:%M:%S +0000 %Y")
    columns = [
        users,
        regions * 12 + kinds,
        kinds,
        [f"Café {kind}" for kind in kinds],
        40 + regions / 50,
        -74,
        -240,
        times,
    ]
    table = pd.DataFrame(dict(enumerate(columns)))
    table.to_csv(tmp_path / "dataset_TSMC2014_NYC.txt", sep="\t", header=False, index=False, encoding="latin-1")


def test_urban_vibrancy(run, briefly, checkins):
    assert run("urban_vibrancy") > 0.8  # NDCG@5


def test_user_profiles(run, briefly, checkins):
    assert run("user_profiles") > 0.9  # precision of the likeliest category


@pytest.mark.parametrize("layout", ["go!track", "t-drive"])
def test_driving(run, briefly, tmp_path, monkeypatch, layout):
    import simulated_drivers

    points, _ = simulated_drivers.simulate(20, 40, seed=1)
    monkeypatch.setattr(simulated_drivers.simulate, "__defaults__", (60, 300, 0))
    if layout == "t-drive":
        (tmp_path / "99.txt").touch()
        for taxi, track in points.groupby("id"):
            track[["id", "time", "longitude", "latitude"]].to_csv(tmp_path / f"{taxi}.txt", header=False, index=False)
        assert run("driving", column=3) > 0  # R² on simulated drivers
        return
    points.loc[points["id"] % 2 == 1, ["latitude", "longitude"]] = 1.0  # buses that never leave the stop
    points.assign(track_id=points["id"], id=points.index).to_csv(tmp_path / "go_track_trackspoints.csv", index=False)
    tracks = {"id": range(20), "id_android": np.arange(20) // 2, "rating": [1, 3] * 10, "car_or_bus": [1, 2] * 10}
    pd.DataFrame(tracks).to_csv(tmp_path / "go_track_tracks.csv", index=False)
    assert run("driving") == 1  # AUC of the vehicle type
