"""mlxtend and pysubgroup on a hidden world, with the help that a careful analyst would give them.

Both see all users, binned numbers, and ready-made targets such as "same brand as the last item". A report
must have a lift of 1.1 and pass a Bonferroni-corrected binomial test over the whole search space.
"""

import time

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.hidden_worlds import ITEM_COLUMNS, JUDGED_USERS, favourite_item

MIN_SUPPORT = 0.002
SUBGROUPS_PER_TARGET = 3


def association_rules(world):
    from mlxtend import frequent_patterns

    conditions, targets, hit = _tables(world)
    began = time.process_time()
    reports = []
    # One target at a time, among the users who hit it: the same rules as one joint search, far sooner.
    for target in targets:
        hitters = conditions[hit[target].to_numpy()]
        support = min(MIN_SUPPORT * len(conditions) / max(len(hitters), 1), 1)
        found = frequent_patterns.apriori(hitters, support, use_colnames=True, max_len=2)
        reports += [(list(antecedent), target) for antecedent in found.itemsets]
    kept = _significant(reports, conditions, hit)
    return time.process_time() - began, _overlaps(world, kept, conditions, targets)


def subgroups(world):
    import pysubgroup as ps

    conditions, targets, hit = _tables(world)
    began = time.process_time()
    space = [ps.EqualitySelector(name, True) for name in conditions]
    reports = []
    for target in targets:
        data, goal = conditions.assign(hit=hit[target]), ps.BinaryTarget("hit", True)
        task = ps.SubgroupDiscoveryTask(data, goal, space, ps.StandardQF(0.5), SUBGROUPS_PER_TARGET, depth=2)
        with np.errstate(invalid="ignore"):  # It divides by the size of empty subgroups.
            groups = [group for _, group in ps.BeamSearch(beam_width=5).execute(task).to_descriptions()]
        reports += [
            ([s.attribute_name for s in group.selectors], target) for group in groups if group.selectors
        ]
    kept = _significant(reports, conditions, hit)
    return time.process_time() - began, _overlaps(world, kept, conditions, targets)


def _flags(frame):
    flags = {}
    for name, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            for cut in column.quantile([0.1, 0.25, 0.5, 0.75, 0.9]):
                flags |= {f"{name}>={cut}": column >= cut, f"{name}<{cut}": column < cut}
        else:
            flags |= {f"{name}={value}": column == value for value in sorted(set(column))}
    return pd.DataFrame(flags)


def _tables(world):
    """Conditions by user; targets as (user, item) masks; and whether each user's outcome hit each target."""
    items, last = world.items.drop(columns="item_id"), world.history[:, -1]
    of_item = _flags(items)
    of_last = of_item.iloc[last].reset_index(drop=True).add_prefix("last ")
    conditions = pd.concat([_flags(world.users.drop(columns="user_id")), of_last], axis=1)
    shape = len(last), len(items)
    targets = {name: np.broadcast_to(column.to_numpy(), shape) for name, column in of_item.items()}
    for name in ITEM_COLUMNS:
        codes = pd.factorize(items[name])[0]
        targets[f"same {name}"] = codes[last, None] == codes
        targets[f"favourite {name}"] = codes[favourite_item(items[name], world.history), None] == codes
    for name, numbers, width in (
        ("price", np.log(items.price.to_numpy()), 0.22),
        ("year", items.year.to_numpy(), 4),
    ):
        targets[f"near {name}"] = np.abs(numbers[last, None] - numbers) <= width
    rows = np.arange(len(last))[:, None]
    return (
        conditions,
        targets,
        pd.DataFrame({n: mask[rows, world.outcome].any(axis=1) for n, mask in targets.items()}),
    )


def _significant(reports, conditions, hit):
    packed = {
        name: np.packbits(column) for name, column in (*conditions.items(), *hit.add_prefix("hit ").items())
    }
    counts = []
    for antecedent, target in reports:
        scope = np.bitwise_and.reduce([packed[name] for name in antecedent])
        counts.append(
            (np.bitwise_count(scope).sum(), np.bitwise_count(scope & packed[f"hit {target}"]).sum())
        )
    users, hits = np.array(counts, float).T
    rate = hit.mean()[[target for _, target in reports]].to_numpy()
    tests = conditions.shape[1] * (conditions.shape[1] + 1) / 2 * hit.shape[1]
    passed = (hits >= 1.1 * rate * users) & (stats.binom.sf(hits - 1, users, rate) < 0.05 / tests)
    return [report for report, keep in zip(reports, passed, strict=True) if keep]


def _overlaps(world, reports, conditions, targets):
    judged = conditions[:JUDGED_USERS]
    rule_sizes = np.array([rule.cover.sum(axis=0) @ world.popularity for rule in world.rules])
    by_user = {}
    for target in {target for _, target in reports}:
        mask = targets[target][:JUDGED_USERS]
        shared = [mask, *(mask & rule.cover for rule in world.rules)]
        by_user[target] = np.stack([np.einsum("ij,j->i", pairs, world.popularity) for pairs in shared])
    overlaps = np.zeros((len(reports), len(world.rules)))
    for row, (antecedent, target) in zip(overlaps, reports, strict=True):
        size, *both = by_user[target] @ judged[antecedent].to_numpy().all(axis=1)
        row[:] = both / (size + rule_sizes - both)
    return overlaps
