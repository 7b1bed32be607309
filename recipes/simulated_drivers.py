"""Simulated drivers of known style, as GPS fixes. Nothing here is real data."""

import numpy as np
import pandas as pd

INTERVAL = 5  # seconds


def simulate(drivers: int = 300, fixes: int = 600, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """Points (id, time, latitude, longitude), and each driver's score from 0 (riskiest) to 1 (safest).

    The score is the mean absence of three habits: surging and then braking, swerving, and speeding up into corners.
    The roads differ from driver to driver, and bring corners and stops that are no one's fault.
    """
    rng = np.random.default_rng(seed)
    habits, town = rng.beta(2, 2, (3, drivers)), rng.uniform(0.1, 0.9, drivers)
    speed, heading = np.full(drivers, 12.0), rng.uniform(0, 2 * np.pi, drivers)
    mood, in_town = np.ones(drivers), rng.random(drivers) < town
    surge, swerve, stop = np.zeros((3, drivers))
    place, track = rng.normal(0, 2000, (2, drivers)), []
    for _ in range(fixes):
        draws = rng.random((8, drivers))
        mood = np.where(draws[0] < 0.01, rng.uniform(0.3, 1.7, drivers), mood)
        in_town = np.where(draws[1] < 0.02, draws[2] < town, in_town)
        surging, swerving, cornering = habits * mood
        corner = (draws[3] < np.where(in_town, 0.15, 0.02)) * rng.choice([-1.4, 1.4], drivers)
        stop = np.where(draws[4] < 0.06 * in_town, rng.integers(2, 8, drivers), np.maximum(stop - 1, 0))
        surge = np.where(surge > 0, -5.0, 5.0 * (draws[5] < 0.12 * surging))
        last, swerve = swerve, (swerve == 0) * (draws[6] < 0.1 * swerving) * rng.choice([-0.5, 0.5], drivers)
        speed += 0.5 * (np.where(stop > 0, -2, np.where(in_town, 11, 25)) - speed) * (surge == 0) + surge
        speed += (corner != 0) * np.where(draws[7] < 0.6 * cornering, 3, -3) + rng.normal(0, 0.4, drivers)
        speed = speed.clip(0)
        heading += corner + swerve - last + rng.normal(0, 0.04, drivers)
        place = place + INTERVAL * speed * np.array([np.cos(heading), np.sin(heading)])
        track.append(place + rng.normal(0, 1.5, place.shape))
    north, east = np.transpose(track, (1, 2, 0)).reshape(2, -1) / 111_195
    times = pd.Timestamp("2024-01-01 08:00") + pd.to_timedelta(np.tile(np.arange(fixes) * INTERVAL, drivers), "s")
    points = {"id": np.repeat(np.arange(drivers), fixes), "time": times, "latitude": north, "longitude": east}
    return pd.DataFrame(points), pd.Series(1 - habits.mean(axis=0), name="score")
