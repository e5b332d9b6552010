"""A table and a log whose outcomes follow known rules."""

import numpy as np
import pandas as pd

import agent

NEW_MONTHLY = (
    'def in_scope(x):\n    return x.plan == "monthly" and x.tenure < 12\n\n'
    'def apply(x):\n    return outcomes.of("yes")\n'
)
FILLERS = ["we", "called", "about", "the", "bill", "again", "today", "and", "it", "was", "fine", "slow"]


def customers(rows=2400, seed=0):
    """New monthly customers leave more. So do those with a blank age, and those who ask for a refund."""
    rng = np.random.default_rng(seed)
    refund = rng.random(rows) < 0.12
    table = pd.DataFrame(
        {
            "customer_id": [f"c{seed}-{n:05}" for n in range(rows)],
            "plan": rng.choice(["monthly", "yearly", "family"], rows, p=[0.5, 0.3, 0.2]),
            "tenure": rng.integers(0, 40, rows),
            "age": np.where(rng.random(rows) < 0.12, np.nan, rng.integers(18, 80, rows)),
            "joined": (np.datetime64("2020-01-01") + rng.integers(0, 900, rows).astype("m8[D]")).astype(str),
            "note": [" ".join([*rng.choice(FILLERS, 5), *["refund"] * int(asks)]) for asks in refund],
        }
    )
    log_odds = -2.2 + 2.5 * (new_monthly(table) * 1.0 + table.age.isna() + refund)
    return table.assign(churn=np.where(rng.logistic(size=rows) < log_odds, "yes", "no"))


def new_monthly(table):
    return (table.plan == "monthly") & (table.tenure < 12)


def orders(users=1500, seed=0):
    """400 days. Those who ever bought a gift card mostly stop at day 310, and some others long before."""
    rng, rows = np.random.default_rng(seed), []
    for user in range(users):
        gifted = rng.random() < 0.25
        end = 310 if rng.random() < (0.75 if gifted else 0.15) else 400
        end = rng.uniform(100, 300) if rng.random() < 0.15 else end
        days = np.sort(rng.uniform(0, 400, rng.integers(12, 40)))
        for n, day in enumerate(days[days < end]):
            item = "gift card" if gifted and n == 0 else f"item{rng.integers(20)}"
            rows.append((f"u{user}", item, pd.Timestamp("2023-01-01") + pd.Timedelta(days=day), n % 7 + 1.5))
    events = pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp", "price"])
    return events.assign(timestamp=events.timestamp.dt.floor("s"))


def search(out, **options):
    return agent.run(**{"proposer": "search", "rounds": 3, "quiet": True, "report": False} | options, out=out)


def scopes(run, table):
    """By finding: which of these rows it covers."""
    behind = agent.apply_run(run, table=table, quiet=True).predictions().patterns.str.split("|")
    return {f.name: np.array([f.name in names for names in behind]) for f in run.findings}


def finding_for(run, table, rows):
    """The finding that covers nearly these rows, or None."""
    found, rows = scopes(run, table), np.asarray(rows)
    alike = (f for f in run.findings if (found[f.name] & rows).sum() > 0.8 * (found[f.name] | rows).sum())
    return next(alike, None)
