"""Synthetic sessions of a ticketing system, with a few planted frauds. Nothing here is real data."""

import numpy as np
import pandas as pd

# A role's usual work: stages in order, each an action, its chance, its most repeats and its usual seconds.
_WORK = {
    "agent": [
        ("search", 1.0, 3, 20), ("view fares", 0.9, 2, 12), ("pick seats", 0.9, 2, 25), ("add passenger", 1.0, 3, 40),
        ("add baggage", 0.4, 1, 10), ("pay", 1.0, 1, 45), ("issue ticket", 1.0, 1, 4), ("email receipt", 0.7, 1, 5),
    ],
    "support": [
        ("find booking", 1.0, 2, 15), ("view history", 0.8, 1, 10), ("search", 0.5, 2, 20),
        ("change flight", 0.6, 1, 35), ("pick seats", 0.4, 1, 25), ("check rules", 1.0, 1, 30),
        ("refund", 0.4, 1, 20), ("email receipt", 0.8, 1, 5),
    ],
    "admin": [
        ("list users", 1.0, 1, 6), ("view user", 1.0, 3, 12), ("reset password", 0.6, 2, 15),
        ("grant access", 0.4, 1, 25), ("delete user", 0.15, 1, 20), ("view audit log", 0.7, 1, 18),
        ("export report", 0.3, 1, 30),
    ],
}  # fmt: skip
_OFFICES = ["Nice", "Madrid", "Erding", "Bangkok", "Miami", "Sydney"]
_BROWSERS = ["Chrome", "Firefox", "Safari", "Edge"]
_FRAUDS = ["borrowed login", "unpaid ticket", "script", "refund spree"]


def _session(role: str, fraud: str, rng: np.random.Generator) -> list[tuple[str, float]]:
    steps = [("login", 0.0)]
    for action, chance, most, seconds in _WORK["admin" if fraud == "borrowed login" else role]:
        repeats = int(rng.integers(1, most + 1)) * (rng.random() < chance)
        if (fraud, action) == ("unpaid ticket", "pay"):
            repeats = 0
        if (fraud, action) == ("refund spree", "refund"):
            repeats = 4
        steps += [(action, seconds * rng.lognormal(0, 0.4) / (40 if fraud == "script" else 1)) for _ in range(repeats)]
    return [*steps, ("logout", 8 * rng.lognormal(0, 0.4))]


def make_ticketing(
    sessions: int = 3000, fraud_share: float = 0.005, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Synthetic tables: events (id, item, time), attributes (id, user, office, browser) and truth (id, role, fraud).

    A borrowed login is an ordinary administrator's session under an ordinary agent's name: only the pair is odd.
    """
    rng = np.random.default_rng(seed)
    roles = np.resize(["agent", "support", "agent", "admin", "agent"], max(5, sessions // 50))
    offices, browsers = rng.choice(_OFFICES, len(roles)), rng.choice(_BROWSERS, len(roles))
    frauds = np.full(sessions, "", object)
    planted = rng.choice(sessions, round(sessions * fraud_share), replace=False)
    frauds[planted] = np.resize(_FRAUDS, len(planted))
    events, attributes, truth = [], [], []
    for number, fraud in enumerate(frauds):
        suspects = np.flatnonzero(roles == ("support" if fraud == "refund spree" else "agent"))
        key, user = f"s{number:05}", rng.choice(suspects) if fraud else rng.integers(len(roles))
        clock = number * 600.0
        for action, seconds in _session(roles[user], fraud, rng):
            clock += seconds
            events.append((key, action, round(clock * 1000)))
        browser = browsers[user] if rng.random() < 0.9 else rng.choice(_BROWSERS)
        attributes.append((key, f"user{user:03}", str(offices[user]), str(browser)))
        truth.append((key, str(roles[user]), fraud))
    table = pd.DataFrame(events, columns=["id", "item", "time"])
    table["time"] = pd.to_datetime(table["time"], unit="ms", origin="2024-01-01")
    return (
        table,
        pd.DataFrame(attributes, columns=["id", "user", "office", "browser"]),
        pd.DataFrame(truth, columns=["id", "role", "fraud"]),
    )
