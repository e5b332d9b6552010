"""Power against units, for one true rule and α = 0.05.

    python -m benchmarks.power --runs 400 --plot docs/power.svg

Each unit names one of ten classes, and its outcome is that class with chance lift / 10. All are in scope.
"""

import argparse

import numpy as np
from scipy.stats import random_table

import certifier
from benchmarks.simulated_runs import print_header, print_row

CLASSES, ALPHA, POWER = 10, 0.05, 0.8
FEWEST_UNITS = {1.2: 1000, 1.5: 175, 2: 45, 5: 4}
STEPS = 7


def draw(rng, units, lift):
    guess = rng.integers(CLASSES, size=units)
    right = rng.random(units) < lift / CLASSES
    return guess, (guess + ~right * rng.integers(1, CLASSES, size=units)) % CLASSES


def permutation_test(rng, guess, label):
    """999 reshuffles, drawn as tables with the same margins. Ties break at random, so the level is exact."""
    margins = (np.bincount(values, minlength=CLASSES) for values in (guess, label))
    shuffled = random_table(*margins).rvs(999, random_state=rng).trace(axis1=1, axis2=2) + rng.random(999)
    return (1 + np.sum(shuffled > np.sum(guess == label) + rng.random())) / 1000 <= ALPHA


def default(rng, guess, label, timed=True):
    times = rng.random(len(guess)) if timed else None
    result = certifier.certify(
        lambda rows, cols: guess[rows, None] == label[cols], units=len(guess), times=times
    )
    return result.certified


def paper_e_value(guess, label, banks=1):
    """The product of the banks' means, in closed form. With all in scope, both e-values are this one."""
    bank = np.arange(len(guess)) % banks
    sizes = np.bincount(bank)
    matches = np.bincount(bank * CLASSES + label, minlength=banks * CLASSES)[bank * CLASSES + guess]
    each = np.where(matches > 0, (guess == label) * sizes[bank] / np.maximum(matches, 1), 1)
    return float(np.prod(np.bincount(bank, each) / sizes))


def paper(banks):
    return lambda _, guess, label: paper_e_value(guess, label, banks) >= 1 / ALPHA


METHODS = {
    "Permutation test": permutation_test,
    "Default": default,
    "Default, no times": lambda *arguments: default(*arguments, timed=False),
    "Algorithm 1": paper(1),
    **{f"Algorithm 2, {banks} banks": paper(banks) for banks in (4, 16, 64)},
}


def curves(lift, runs):
    sizes = np.rint(FEWEST_UNITS[lift] * 1.5 ** np.arange(STEPS)).astype(int)
    rng, power = np.random.default_rng(0), np.zeros((len(METHODS), STEPS))
    for step, units in enumerate(sizes):
        for _ in range(runs):
            sample = draw(rng, units, lift)
            power[:, step] += [method(rng, *sample) for method in METHODS.values()]
    return sizes, power / runs


def units_needed(sizes, power):
    if power.max() < POWER:
        return None
    last = np.argmax(power >= POWER)
    around = slice(max(last - 1, 0), last + 1)
    return float(np.exp(np.interp(POWER, power[around], np.log(sizes[around]))))


def plot(results, path):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, (lift, (sizes, power)) in zip(figure.subplots(1, 4, sharey=True), results.items(), strict=True):
        lines = [axes.plot(sizes, row, "--" if n > 2 else "-")[0] for n, row in enumerate(power)]
        axes.axhline(POWER, color="0.8", zorder=0)
        axes.set(xscale="log", title=f"Lift {lift}", xlabel="units")
        axes.set_xticks(sizes[::2], map(str, sizes[::2]))
        axes.minorticks_off()
    figure.axes[0].set_ylabel("power")
    figure.legend(lines, METHODS, loc="outside lower center", ncols=4, frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "power"}):
        figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400, help="at each point")
    parser.add_argument("--plot", help="where to save the plot")
    flags = parser.parse_args()
    results = {lift: curves(lift, flags.runs) for lift in FEWEST_UNITS}
    print_header("Units for 80% power (and times the limit's)", *(f"Lift {lift}" for lift in results))
    for row, name in enumerate(METHODS):
        cells = []
        for sizes, power in results.values():
            needed, limit = units_needed(sizes, power[row]), units_needed(sizes, power[0])
            cells.append(f"{needed:,.0f} ({needed / limit:.1f}×)" if needed else f"over {sizes[-1]:,}")
        print_row(name, *cells)
    if flags.plot:
        plot(results, flags.plot)


if __name__ == "__main__":
    main()
