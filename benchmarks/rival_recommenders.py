"""Classic recommenders, each with a grid of settings. They see a log that ends at the date of ranking."""

from functools import cache, lru_cache
from itertools import product

import numpy as np
from scipy import linalg, sparse

from agent.data.arrays import owners
from certifier.clocks import DAY

TOP, BATCH = 10, 500
HEAD = 5000
"""Item-kNN and EASE know this many items, the best selling of late."""
HALF_LIVES = (7, 30, 90, np.inf)
"""In days: how fast an event of the user's own fades."""
GRIDS = {
    "bestsellers": product((0.5, 1, 2, 3, 7, 14, 30, 90, np.inf)),
    "buy-again": product((7, 14, 30, 60, 90, 180, np.inf)),
    "item-kNN": product((14, 60, np.inf), (20, 200), (10, 300), HALF_LIVES),
    "EASE": product((14, 60, np.inf), (100, 1000, 10_000), HALF_LIVES),
    "TIFU-KNN": product((3, 7), (0.9, 1), (0.6, 0.8), (100, 300, 900), (0.2, 0.5, 0.7, 0.9)),
}
GRIDS = {name: list(grid) for name, grid in GRIDS.items()}


class Rivals:
    def __init__(self, population, users):
        self.histories = histories = population.histories
        self.users, self.user = users, owners(histories.offsets)
        self.shape = len(histories), len(population.item_ids)
        self.days = (histories.time.max() - histories.time) / DAY
        self.profile, self.gram, self.tifu = cache(self._profile), cache(self._gram), cache(self._tifu)
        self.weights = lru_cache(1)(self._weights)
        self.neighbours = lru_cache(1)(self._neighbours)
        self.lately = self.profile(7).sum(axis=0)
        self.head = np.argsort(-self.profile(60).sum(axis=0), kind="stable")[:HEAD]

    def top(self, name, setting):
        """The top ten of each user: with their own items, and without."""
        lists = []
        for start in range(0, len(self.users), BATCH):
            rows = slice(start, start + BATCH)
            items, scores = self._scores(name, setting, rows)
            scores = (
                scores
                + 1e-9 * scores.max(axis=1, keepdims=True) * self.lately[items]
                + 1e-30 * self.lately[items]
            )
            seen = self.profile(np.inf)[self.users[rows]][:, items].toarray() > 0
            lists.append([items[_best(scores)], items[_best(np.where(seen, -np.inf, scores))]])
        return np.concatenate(lists, axis=1)

    def _scores(self, name, setting, rows):
        users = self.users[rows]
        if name == "bestsellers":
            sales = self.profile(*setting).sum(axis=0)
            items = np.argsort(-sales, kind="stable")[:1000]
            return items, np.tile(sales[items], (len(users), 1))
        if name in ("item-kNN", "EASE"):
            return self.head, self.profile(setting[-1])[users][:, self.head] @ self.weights(
                name, *setting[:-1]
            )
        own = (self.profile(*setting) if name == "buy-again" else self.tifu(*setting[:3]))[users]
        items = np.union1d(own.indices, self.head)
        scores = own[:, items].toarray()
        if name == "TIFU-KNN":
            scores *= setting[-1]
            scores[:, np.searchsorted(items, self.head)] += (1 - setting[-1]) * self.neighbours(*setting[:4])[
                rows
            ]
        return items, scores

    def _matrix(self, weights):
        return sparse.csr_array((weights.astype(np.float32), (self.user, self.histories.item)), self.shape)

    def _profile(self, half_life):
        return self._matrix(0.5 ** (self.days / half_life))

    def _gram(self, half_life):
        """Co-occurrence, in which old events count less."""
        chosen = self.profile(half_life).minimum(1).sqrt()[:, self.head]
        chosen.data[chosen.data < 0.01] = 0
        chosen.eliminate_zeros()
        return (chosen.T @ chosen).toarray()

    def _weights(self, name, half_life, *setting):
        gram = self.gram(half_life)
        if name == "EASE":  # Steck, 2019
            inverse = linalg.inv(gram + setting[0] * np.eye(len(gram), dtype=np.float32))
            weights = -inverse / np.diag(inverse)
            np.fill_diagonal(weights, 0)
            return np.ascontiguousarray(weights)
        neighbours, shrinkage = setting
        norms = np.sqrt(np.diag(gram))
        cosine = gram / (np.outer(norms, norms) + shrinkage)
        np.fill_diagonal(cosine, 0)
        return cosine * (cosine >= np.partition(cosine, -neighbours, axis=1)[:, [-neighbours]])

    def _tifu(self, groups, basket_decay, group_decay):
        """Hu et al., 2020: baskets decay, are averaged in groups, and the groups decay and are averaged."""
        histories = self.histories
        basket = np.cumsum((np.diff(histories.time, prepend=0) != 0) | (np.diff(self.user, prepend=-1) != 0))
        back = basket[histories.last][self.user] - basket
        baskets = (back[histories.offsets[:-1]] + 1)[self.user]
        used = np.minimum(baskets, groups)
        return self._matrix(basket_decay**back * group_decay ** (back * used // baskets) / baskets)

    def _neighbours(self, groups, basket_decay, group_decay, count):
        vectors = self.tifu(groups, basket_decay, group_decay)
        distances = vectors.power(2).sum(axis=1) - 2 * (vectors[self.users] @ vectors.T).toarray()
        distances[np.arange(len(self.users)), self.users] = np.inf
        nearest = np.argpartition(distances, count, axis=1)[:, :count].ravel()
        starts = np.arange(len(self.users) + 1) * count
        mean = sparse.csr_array(
            (np.full(len(nearest), 1 / count, np.float32), nearest, starts), distances.shape
        )
        return (mean @ vectors[:, self.head]).toarray()


def _best(scores):
    best = np.argpartition(-scores, TOP, axis=1)[:, :TOP]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1), axis=1), axis=1)
