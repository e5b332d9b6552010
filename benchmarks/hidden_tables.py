"""Seeded tables whose outcome follows hidden rules, with idle and echoing columns."""

import numpy as np
import pandas as pd


def hidden_table(seed, rows=4000, columns=16, rules=5):
    """The table, with the outcome as `label`; and each rule as a query, with the class that it raises."""
    rng, cells = np.random.default_rng(seed), {}
    for number in range(columns):
        if number % 2:
            shares = rng.dirichlet(np.full(rng.integers(2, 7), 4))
            cells[f"kind_{number}"] = pd.Categorical.from_codes(
                rng.choice(len(shares), rows, p=shares), list("abcdef")[: len(shares)]
            )
        else:
            cells[f"amount_{number}"] = rng.lognormal(3, 0.8, rows).round(2)
    table = pd.DataFrame(cells)
    used = rng.permutation(table.columns[:-2])[: 3 * rules].tolist()
    for echo, source in zip(table.columns[-2:], rng.permutation(used), strict=False):
        table[echo] = table[source].where(rng.random(rows) < 0.5, rng.permutation(table[source]))

    def condition(name):
        if name.startswith("kind"):
            return f"{name} == {rng.choice(table[name].cat.categories)!r}".replace("np.str_", "")
        return f"{name} {rng.choice(['>=', '<'])} {table[name].quantile(rng.uniform(0.15, 0.85)):.2f}"

    log_odds, truth = np.full(rows, -1.2), []
    while len(truth) < rules:
        query = " and ".join(map(condition, rng.choice(used, rng.integers(1, 4), replace=False)))
        scope = table.eval(query).to_numpy()
        apart = all(jaccard(scope, table.eval(other).to_numpy()) < 0.25 for other, _ in truth)
        if 0.05 <= scope.mean() <= 0.3 and apart:
            weight = rng.choice([1, -1], p=[0.75, 0.25]) * rng.uniform(1, 2.5)
            log_odds += weight * scope
            truth.append((query, "yes" if weight > 0 else "no"))
    table["label"] = np.where(rng.logistic(size=rows) < log_odds, "yes", "no")
    return table, truth


def jaccard(first, second):
    return (first & second).sum() / max((first | second).sum(), 1)
