"""Simulated logs in which the truth is known, each with the rules that tempt a certifier there."""

import numpy as np

from agent.data.arrays import Column, Histories, Outcomes, distinct
from agent.data.dataset import Dataset, Population
from agent.data.privacy import Gate
from agent.data.reading import Reading
from certifier.clocks import DAY

YEAR = 364 * DAY
TAGS = 40


def rule(restriction, scope="True"):
    return f"def in_scope(x):\n    return {scope}\n\ndef apply(x):\n    return {restriction}\n"


def zipf(items, exponent=1.0):
    weights = np.arange(1, items + 1) ** -exponent
    return weights / weights.sum()


def outcomes_of(user, item, histories):
    """Everyone chooses at the moment that their history ends."""
    pairs = distinct(user.astype(np.int64) << 32 | item)
    offsets = np.searchsorted(pairs >> 32, np.arange(len(histories) + 1))
    return Outcomes(offsets, (pairs & 0xFFFFFFFF).astype(np.int32), histories.now[pairs >> 32])


def dataset(rng, history, outcome, groups, *, now=None, gap=60_000_000, **user_columns):
    """`history` and `outcome` hold a row of items for each user, padded with -1; `groups` has one an item.

    Every user also gets a `tag` and a `badge`, drawn at random.
    """

    def column(numbers):
        values, codes = np.unique(numbers, return_inverse=True)
        return Column("number", [None, *values.tolist()], (codes + 1).astype(np.int32))

    users = len(history)
    now = rng.integers(YEAR, size=users) if now is None else now
    user, place = np.nonzero(history >= 0)
    lengths = np.bincount(user)
    user_columns = {name: rng.integers(TAGS, size=users) for name in ("tag", "badge")} | user_columns
    histories = Histories(
        np.append(0, lengths.cumsum()),
        history[user, place].astype(np.int32),
        now[user] - (lengths[user] - 1 - place) * gap,
        {},
        {name: column(values) for name, values in user_columns.items()},
    )
    population = Population(
        [f"u{n:07}" for n in range(users)],
        rng.integers(2**64, size=users, dtype=np.uint64),
        histories,
        [f"i{n:05}" for n in range(len(groups))],
        np.ones(len(groups), bool),
        {"group": column(groups)},
        Reading(),
        Gate(dict.fromkeys([("item", "item"), ("item", "group"), *(("user", n) for n in user_columns)])),
        "simulated",
    )
    return Dataset(population, outcomes_of(np.nonzero(outcome >= 0)[0], outcome[outcome >= 0], histories))


def noise(rng, users=2600, follow=0.0):
    """Choices go by popularity, but users of tag 0 to 19 stay in their last group at rate `follow`."""
    history, outcome = rng.choice(200, (2, users, 2), p=zipf(200, 0.5))
    tag = rng.integers(TAGS, size=users)
    loyal = (tag < 20) & (rng.random(users) < follow)
    outcome[loyal, 0] = history[loyal, -1] % 20 + 20 * rng.integers(10, size=loyal.sum())
    return dataset(rng, history, outcome, np.arange(200) % 20, tag=tag)


def clock(rng, users, days):
    """Half of all choices go to the items of the period, which lasts `days`. Nothing else matters."""
    periods, now = 364 // days + 1, rng.integers(YEAR, size=users)
    current = (now // (days * DAY))[:, None] * 3 + rng.integers(3, size=(users, 4))
    chosen = np.where(rng.random((users, 4)) < 0.5, current, rng.integers(periods * 3, size=(users, 4)))
    decoy = rng.integers(periods, size=users)
    period = now // (days * DAY)
    return dataset(
        rng, chosen[:, :2], chosen[:, 2:], np.arange(periods * 3) // 3, now=now, period=period, decoy=decoy
    )


def used_up(rng, users=4000, repeats=0.0):
    """Everyone draws by popularity among what they have not seen, but for a share of `repeats`."""
    order = np.argsort(rng.exponential(size=(users, 400)) / zipf(400), axis=1)
    lengths = np.exp(rng.uniform(np.log(3), np.log(90), users)).astype(int)[:, None]
    history = np.where(np.arange(90) < lengths, order[:, :90], -1)
    fresh, again = lengths + np.arange(3), rng.integers(lengths, size=(users, 3))
    outcome = np.take_along_axis(order, np.where(rng.random((users, 3)) < repeats, again, fresh), axis=1)
    return dataset(rng, history, outcome, np.arange(400) // 20)


def activity(rng, users=6000):
    """Heavy users have larger outcomes, but all draw their items alike."""
    heavy = rng.random(users) < 0.2
    history, outcome = rng.integers(20_000, size=(users, 2)), rng.integers(20_000, size=(users, 20))
    outcome[~heavy, 1:] = -1
    return dataset(
        rng, history, outcome, np.arange(20_000) // 5, heavy=heavy * 1, pick=rng.integers(4000, size=users)
    )


def habits(rng, users=2000):
    """Each user keeps to six items of their own, drawn at random: no two items belong together."""
    own = rng.integers(3000, size=(users, 6))
    chosen = np.take_along_axis(own, rng.integers(6, size=(users, 13)), axis=1)
    return dataset(rng, chosen[:, :10], chosen[:, 10:], np.arange(3000) % 20, gap=DAY)


def campaign(rng, users=5000, follow=0.9):
    """Users of tag 0 (2.5%) choose from groups 0 to 9 at rate `follow`. Nobody else ever does."""
    tag = rng.integers(TAGS, size=users)
    history, outcome = rng.integers(100, 300, size=(2, users, 2))
    exposed = (tag == 0) & (rng.random(users) < follow)
    outcome[exposed] = rng.integers(100, size=(exposed.sum(), 2))
    return dataset(rng, history, outcome, np.arange(300) // 10, tag=tag)


def shuffled_outcomes(rng, real, without_seen):
    """Deal the outcomes out afresh. `without_seen` then strikes out repeats, as a log of films has none."""
    histories = real.population.histories
    dealt = real.outcomes.take(rng.permutation(len(histories)))
    if not without_seen:
        return Dataset(real.population, dealt)
    everyone = np.arange(len(histories))
    user = np.repeat(everyone, dealt.sizes)
    seen = np.repeat(everyone, np.diff(histories.offsets)) << 32 | histories.item
    keep = ~np.isin(user << 32 | dealt.item, seen)
    keep |= np.bincount(user, keep)[user] == 0  # An outcome cannot be empty.
    return Dataset(real.population, outcomes_of(user[keep], dealt.item[keep], histories))
