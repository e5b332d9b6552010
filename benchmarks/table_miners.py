"""Other ways to find rules in a table. Each gives its rules, as the rows that they cover, and predictions."""

import numpy as np
import pandas as pd

TOP, DEPTH = 15, 3


def subgroups(train, test):
    """The best of each class that pass a Bonferroni test. Predictions are a logistic regression on them."""
    import pysubgroup as ps
    from scipy.stats import binomtest
    from sklearn.linear_model import LogisticRegression

    train, test = (
        part.astype({n: object for n in part if not pd.api.types.is_numeric_dtype(part[n])})
        for part in (train, test)
    )
    selectors, found = ps.create_selectors(train, nbins=8, intervals_only=False, ignore=["label"]), []
    for label in train.label.unique():
        is_label = (train.label == label).to_numpy()
        task = ps.SubgroupDiscoveryTask(
            train,
            ps.BinaryTarget("label", label),
            selectors,
            ps.StandardQF(0.5),
            result_set_size=TOP,
            depth=DEPTH,
        )
        with np.errstate(invalid="ignore"):  # It divides by the size of empty subgroups.
            results = ps.BeamSearch(beam_width=2 * TOP).execute(task).results
        for _, subgroup, *_ in results:
            scope = subgroup.covers(train)
            test_of = binomtest(int(is_label[scope].sum()), int(scope.sum()), is_label.mean(), "greater")
            if test_of.pvalue < 0.05 / len(selectors) ** max(len(subgroup.selectors), 1):
                found.append((subgroup, label))

    def features(table):
        return np.column_stack([np.ones(len(table)), *(subgroup.covers(table) for subgroup, _ in found)])

    predicted = (
        LogisticRegression(C=10, max_iter=1000).fit(features(train), train.label).predict(features(test))
    )
    return [(np.asarray(subgroup.covers(train)), label) for subgroup, label in found], predicted


def rule_list(train, test):
    """imodels' greedy rule list. A rule counts for all the rows that meet it, whatever comes before."""
    from imodels import GreedyRuleListClassifier

    columns = pd.get_dummies(pd.concat([train, test]).drop(columns="label"), dtype=float).astype(float)
    seen, unseen = columns[: len(train)], columns[len(train) :]
    positive = next(label for label in ("admitted", "yes") if label in set(train.label))
    negative, target = train.label[train.label != positive].iloc[0], (train.label == positive).to_numpy()
    model = GreedyRuleListClassifier(max_depth=TOP // 2).fit(seen.to_numpy(), target.astype(int))
    reports = []
    for rule in (rule for rule in model.rules_ if "index_col" in rule):
        above = seen.iloc[:, rule["index_col"]].to_numpy() >= rule["cutoff"]
        reports.append((above != rule["flip"], positive))
    return reports, np.where(model.predict(unseen.to_numpy()), positive, negative)
