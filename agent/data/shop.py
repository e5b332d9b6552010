"""The planted shop: the synthetic world of the paper's appendix A, as three ordinary tables.

Most users choose by popularity. Five scopes of about 3% each follow a rule nine times in ten:

    the last item is a phone      cases of that phone's brand
    membership is "club"          their favourite brand
    channel is "search"           their favourite category
    last seen in December         decorations
    campaign is "spring"          garden items, whatever their region

Every other column is idle, and histories are drawn alike for all users but for the last item.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from certifier.pools import Ints

ITEMS = 1500
ZIPF_EXPONENT = 1.05
SCOPE_PERCENT = 3
FOLLOW_PERCENT = 90
OUTCOME_SIZE = 6
HISTORY_SIZE = 15
DAY_SECONDS = 86_400
YEAR_START = np.datetime64("2025-01-01", "s")
DAYS_BEFORE_DECEMBER = 334

CATEGORIES = (  # noqa: SIM905
    "phone case decorations garden audio baby bags baking bath bedding books cameras camping cleaning "
    "coffee cookware crafts cycling fishing fitness furniture games haircare jackets jewellery lighting "
    "luggage makeup music pets printers shirts shoes skincare snacks stationery tea tools toys watches"
).split()
PHONE, CASE, HOLIDAY, PROMOTED, FIRST_ORDINARY = range(5)
_STEMS = ("al", "bel", "cor", "dan", "el", "fen", "gal", "hal", "jun", "kel")
BRANDS = [stem + end for stem in _STEMS for end in ("ara", "eto", "ino", "ix", "ova", "um")]
REGIONS = ["central", "coast", "east", "north", "south", "west"]


class Shop(NamedTuple):
    events: pa.Table
    items: pa.Table
    users: pa.Table


class _Random:
    """Draws from the raw bit stream, which, unlike `Generator`'s methods, NumPy never changes."""

    def __init__(self, seed: int) -> None:
        self._raw = np.random.PCG64(seed).random_raw

    def below(self, limit: int | Ints, *shape: int) -> Ints:
        return (self._raw(shape) >> np.uint64(1)).astype(np.int64) % limit

    def order(self, *shape: int) -> Ints:
        """Random permutations along the last axis."""
        return np.argsort(self._raw(shape), kind="stable")

    def items(self, weights: Ints, shelves: Ints) -> Ints:
        """One item for each entry of `shelves`, which names a row of item weights."""
        totals = weights.sum(axis=1)
        points = (totals.cumsum() - totals)[shelves] + self.below(totals[shelves], *shelves.shape)
        return np.searchsorted(weights.cumsum(), points, side="right") % ITEMS

    def baskets(self, weights: Ints, shelves: Ints) -> Ints:
        """As `items`, but a row of distinct items for each entry."""
        chosen = np.empty((len(shelves), OUTCOME_SIZE), np.int64)
        for slot in range(OUTCOME_SIZE):
            pending = np.arange(len(shelves))
            while len(pending):
                chosen[pending, slot] = self.items(weights, shelves[pending])
                pending = pending[(chosen[pending, :slot] == chosen[pending, slot, None]).any(axis=1)]
        return chosen


def planted_shop(seed: int, users: int = 5000) -> Shop:
    """A shop whose true rules are known. The same seed gives the same tables on any machine."""
    random = _Random(seed)
    category, brand, popularity = _catalogue(random)
    scope = random.below(100, users) // SCOPE_PERCENT
    complement, brand_loyal, category_loyal, holiday, exposed = (scope == k for k in range(5))
    own_brand = random.below(len(BRANDS), users)
    own_category = FIRST_ORDINARY + random.below(len(CATEGORIES) - FIRST_ORDINARY, users)
    phone_brand = random.below(len(BRANDS), users)

    of_brand = (brand == np.arange(len(BRANDS))[:, None]).astype(np.int64)
    of_category = (category == np.arange(len(CATEGORIES))[:, None]).astype(np.int64)
    anyone = np.zeros(users, np.int64)
    last = random.items((popularity * (category != PHONE))[None], anyone)
    last[complement] = random.items(of_brand * of_category[PHONE], phone_brand[complement])
    draws = (of_brand, own_brand, 5), (of_category, own_category, 6), (popularity[None], anyone, 3)
    earlier = np.hstack([random.items(weights, np.tile(own[:, None], n)) for weights, own, n in draws])
    earlier = np.take_along_axis(earlier, random.order(*earlier.shape), axis=1)

    outcome = random.baskets(popularity[None], anyone)
    follows = random.below(100, users) < FOLLOW_PERCENT
    for members, weights, shelves in (
        (complement, of_brand * of_category[CASE], phone_brand),
        (brand_loyal, of_brand, own_brand),
        (category_loyal, of_category, own_category),
        (holiday, of_category, anyone + HOLIDAY),
        (exposed, of_category, anyone + PROMOTED),
    ):
        outcome[members & follows] = random.baskets(weights, shelves[members & follows])

    def labels(names: list[str], marked: NDArray[np.bool_] | None = None) -> pa.Array:
        """Random names; with `marked`, those users and no others get the first."""
        if marked is None:
            return pa.array(names).take(random.below(len(names), users))
        return pa.array(names).take(np.where(marked, 0, 1 + random.below(len(names) - 1, users)))

    user_ids = pa.array([f"u{number:07}" for number in range(users)], pa.string())
    item_ids = pa.array([f"i{number:04}" for number in range(ITEMS)])
    events = {
        "user_id": user_ids.take(np.repeat(np.arange(users), HISTORY_SIZE + OUTCOME_SIZE)),
        "item_id": item_ids.take(np.column_stack([earlier, last, outcome]).ravel()),
        "timestamp": _times(random, holiday).ravel(),
    }
    items = {"item_id": item_ids, "category": pa.array(CATEGORIES).take(category)}
    items["brand"] = pa.array(BRANDS).take(brand)
    people = {
        "user_id": user_ids,
        "membership": labels(["club", "basic", "guest", "plus"], brand_loyal),
        "channel": labels(["search", "app", "email", "web"], category_loyal),
        "campaign": labels(["spring", "autumn", "none", "summer"], exposed),
        "region": labels(REGIONS),
        "device": labels(["desktop", "mobile", "tablet"]),
        "age_band": labels(["18-29", "30-44", "45-59", "60+"]),
    }
    return Shop(pa.table(events), pa.table(items), pa.table(people))


def _catalogue(random: _Random) -> tuple[Ints, Ints, Ints]:
    """Each item's category, brand and popularity weight."""
    # A brand has one phone and enough cases to fill an outcome; the other categories share the rest.
    category = np.repeat([PHONE, CASE], [len(BRANDS), len(BRANDS) * OUTCOME_SIZE])
    rest = np.resize(np.arange(HOLIDAY, len(CATEGORIES)), ITEMS - len(category))
    category = np.concatenate([category, rest[random.order(len(rest))]])
    brand = np.arange(ITEMS) % len(BRANDS)
    shuffle = random.order(ITEMS)
    category, brand = category[shuffle], brand[shuffle]

    ranking = random.order(ITEMS)
    ranking = ranking[np.argsort(np.isin(category[ranking], [HOLIDAY, PROMOTED]), kind="stable")]
    popularity = np.empty(ITEMS, np.int64)
    # Whole numbers, so that no draw hangs on the last bit of a power.
    popularity[ranking] = np.rint(1e7 / np.arange(1, ITEMS + 1) ** ZIPF_EXPONENT)
    return category, brand, popularity


def _times(random: _Random, holiday: NDArray[np.bool_]) -> NDArray[np.datetime64]:
    """A row for each user: history events an hour to three days apart, then one outcome basket."""
    users = len(holiday)
    november_end = DAYS_BEFORE_DECEMBER * DAY_SECONDS
    now = np.where(
        holiday, november_end + random.below(31 * DAY_SECONDS, users), random.below(november_end, users)
    )
    steps = (3600 + random.below(3 * DAY_SECONDS - 3600, users, HISTORY_SIZE + 1)).cumsum(axis=1)
    seconds = now[:, None] + steps - steps[:, HISTORY_SIZE - 1, None]
    return YEAR_START + np.repeat(seconds, [1] * HISTORY_SIZE + [OUTCOME_SIZE], axis=1).astype("m8[s]")
