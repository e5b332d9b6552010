"""Logs in which every choice is drawn from known chances."""

import numpy as np
import pandas as pd

DAY, START = 86_400, 1_704_067_200  # The first of January 2024
ITEMS, KINDS = 240, 12
KIND = np.arange(ITEMS) % KINDS
POPULARITY = 1 / np.random.default_rng(0).permutation(np.arange(1, ITEMS + 1)) ** 0.5


def shop(weights, users=2000, events=12, days=366, pace=2, seed=0):
    """`weights(region, day, last, step)` multiplies the popularity of each item for each user."""
    rng = np.random.default_rng(seed)
    region = rng.integers(4, size=users)
    day = rng.uniform(0, days, (users, 1)) + np.cumsum(rng.uniform(0.5, 1.5, (users, events)) * pace, axis=1)
    chosen = np.zeros((users, events), int)
    for step in range(events):
        chance = POPULARITY * weights(region[:, None], day[:, [step]], chosen[:, [step - 1]], step)
        chosen[:, step] = np.argmax(chance / rng.exponential(size=(users, ITEMS)), axis=1)
    log = pd.DataFrame(
        {
            "user_id": [f"u{user}" for user in range(users) for _ in range(events)],
            "item_id": [f"i{item}" for item in chosen.ravel()],
            "timestamp": pd.to_datetime(START + (day.ravel() * DAY).astype(int), unit="s"),
        }
    )
    items = pd.DataFrame({"item_id": [f"i{n}" for n in range(ITEMS)], "kind": [f"k{k}" for k in KIND]})
    return log, items, pd.DataFrame({"user_id": log.user_id.unique(), "region": [f"r{r}" for r in region]})


def regional_taste(region, *_):
    """Region 0 chooses kind 0 eight times as often."""
    return np.where((region == 0) & (KIND == 0), 8, 1)
