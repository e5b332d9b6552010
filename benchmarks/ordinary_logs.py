"""Logs as shops really have them, as tables, so that they pass through the readers and the cut.

Each maker takes a random generator and gives the events, the items and the users.
"""

from functools import partial

import numpy as np
import pandas as pd

MINUTE, HOUR, DAY = 60, 3600, 86_400
NEW_YEAR = 1_704_067_200
ITEMS, KINDS = 240, 8


class Shop:
    """Users come for visits and choose by popularity alone, until a maker adds something."""

    def __init__(self, rng, users=3000, visits=(4, 16), clicks=(1, 1), pace=MINUTE):
        self.rng, self.size = rng, users
        visitor = np.repeat(np.arange(users), rng.integers(visits[0], visits[1] + 1, users))
        arrival = rng.uniform(0, 300 * DAY, users)[visitor] + rng.uniform(0, 60 * DAY, len(visitor))
        self.visit = np.repeat(np.arange(len(visitor)), rng.integers(clicks[0], clicks[1] + 1, len(visitor)))
        waited = np.cumsum(rng.gamma(3, pace / 3, len(self.visit)) + 1)
        self.user = visitor[self.visit]
        self.time = arrival[self.visit] + waited - waited[np.searchsorted(self.visit, self.visit)]
        appeal = rng.gamma(1, size=ITEMS)
        self.item = rng.choice(ITEMS, len(self.user), p=appeal / appeal.sum())
        self.items = pd.DataFrame(
            {
                "item": np.arange(ITEMS),
                "kind": [f"k{n % KINDS}" for n in range(ITEMS)],
                "price": rng.gamma(2, 15, ITEMS).round(2),
            }
        )
        self.users = pd.DataFrame(
            {"user": np.arange(users), "town": [f"t{n}" for n in rng.integers(5, size=users)]}
        )

    def steer(self, share, kind):
        """This share of the choices goes to `kind`, which has an entry for each event."""
        steered = kind + KINDS * self.rng.integers(ITEMS // KINDS, size=len(self.item))
        self.item = np.where(self.rng.random(len(self.item)) < share, steered, self.item)

    def tables(self):
        events = pd.DataFrame(
            {"user": self.user, "item": self.item, "time": NEW_YEAR + self.time.astype(int)}
        )
        return events, self.items, self.users


def noise(rng):
    return Shop(rng).tables()


def crm(rng, noisy=0.0, taste=0.0, users=3000):
    """The users' columns were worked out at the log's end, with this much noise."""
    shop = Shop(rng, users)
    shop.steer(taste, rng.integers(KINDS, size=users)[shop.user])
    events, items, people = shop.tables()
    bought = events.merge(items).sort_values("time").groupby("user")
    favourite = bought.kind.agg(lambda kinds: max(sorted(set(kinds)), key=list(kinds).count))

    def label(values):
        return np.where(rng.random(users) < noisy, rng.permutation(values.to_numpy()), values)

    def amount(values):
        return (values * rng.lognormal(0, noisy / 2, users)).round(2)

    people = people.assign(
        favourite=label(favourite),
        latest=label(bought.kind.last()),
        persona=label(favourite.map({f"k{n}": f"p{3 * n % KINDS}" for n in range(KINDS)})),
        spend=amount(bought.price.sum()),
        basket=amount(bought.price.mean()),
        tier=pd.qcut(amount(bought.price.mean()), 3, ["plain", "gold", "elite"]).astype(str),
    )
    return events, items, people


def real_favourite(rng, taste=0.25, share=1.0, users=3000):
    """Users named a kind when they signed up, and `share` of them lean to it."""
    shop, favourite = Shop(rng, users), rng.integers(KINDS, size=users)
    shop.steer(taste * (rng.random(users) < share)[shop.user], favourite[shop.user])
    shop.users["favourite"] = [f"k{n}" for n in favourite]
    return shop.tables()


def clones(rng, swapped=0.0, jitter=0, spread=HOUR):
    """Eight scripts run 25 accounts each, which start within `spread` and may differ a little."""
    events, items, people = Shop(rng).tables()
    copies, rows = [events], [people]
    for account in range(1, 25):
        copy = events[events.user < 8].copy()
        copy["time"] += rng.integers(spread, size=8)[copy.user] + rng.integers(jitter + 1, size=len(copy))
        copy["item"] = np.where(
            rng.random(len(copy)) < swapped, rng.integers(ITEMS, size=len(copy)), copy.item
        )
        copies.append(copy.assign(user=copy.user + account * 10_000))
        rows.append(people[:8].assign(user=people.user[:8] + account * 10_000))
    return pd.concat(copies), items, pd.concat(rows)


def visits(rng, clicks=(3, 9), pace=MINUTE, returns=(2, 4), users=3000):
    """Most of a visit stays on one kind, drawn afresh each time."""
    shop = Shop(rng, users, returns, clicks, pace)
    shop.steer(0.6, rng.integers(KINDS, size=len(shop.visit))[shop.visit])
    return shop.tables()


def clock(rng, tick, period, turn=5 * HOUR, users=3000):
    """Single visits. The kind on offer changes each `tick`, from `turn` on, and repeats after `period`."""
    shop = Shop(rng, users, (1, 1), (6, 10))
    ticks = ((shop.time + 7 * DAY - turn) % period // tick).astype(int)
    shop.steer(0.6, rng.integers(KINDS, size=ticks.max() + 1)[ticks] if period > 8 * tick else ticks)
    return shop.tables()


def habitual_hours(rng, users=3000):
    """Each user comes at about one time of day, and the time of day sets the menu."""
    shop = Shop(rng, users)
    shop.time = shop.time // DAY * DAY + rng.uniform(0, DAY, users)[shop.user]
    shop.steer(0.6, ((shop.time + 19 * HOUR) % DAY // (4 * HOUR)).astype(int))
    return shop.tables()


MISLEADING = {
    "Noise": (noise, {}),
    "CRM columns": (crm, {"as_is": ["leaks"]}),
    "CRM columns with 30% noise": (partial(crm, noisy=0.3), {"as_is": ["leaks"]}),
    "Clones": (clones, {"as_is": ["clones"]}),
    "Clones, 10% of items swapped, times jittered": (
        partial(clones, swapped=0.1, jitter=120),
        {"as_is": ["clones"]},
    ),
    "Visits of 10 to 30 clicks": (partial(visits, clicks=(10, 30), pace=5 * MINUTE), {"min_gap": "0"}),
    "Visits with an hour between clicks": (partial(visits, pace=HOUR), {"min_gap": "0"}),
    "A daily offer, from 05:00 UTC": (partial(clock, tick=DAY, period=400 * DAY), {"as_is": ["clocks"]}),
    "An offer for each weekday, from 05:00 UTC": (
        partial(clock, tick=DAY, period=7 * DAY),
        {"as_is": ["clocks"]},
    ),
    "Menus by time of day, and regular hours": (habitual_hours, {"as_is": ["clocks"]}),
}
"""Logs with no rule about users, each with the options that turn its safeguard off."""
