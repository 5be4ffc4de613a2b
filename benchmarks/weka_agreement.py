"""How closely each learner gives Weka's answers on the recorded folds: python -m benchmarks.weka_agreement"""

import argparse
import sys
from dataclasses import asdict

import numpy as np

from benchmarks.weka_peer import Weka, add_common_arguments, chosen_sets, gather, print_markdown
from openmeta.data.task import Dataset
from tests.shared_files import dataset_index, read_rows, shared_dataset
from tests.weka_reference import (
    COUNTERPARTS,
    LARGE_SET_GAP,
    LARGE_SET_ROWS,
    MEAN_ACCURACY_GAP,
    compare,
    recorded_folds,
    recorded_sets,
)

OTHER_SEEDS = range(2, 11)
SAME_TREE_SIZE = 0.9


def measure(weka_name, arguments):
    """A line per set. Weka is run for a learner of which nothing is recorded."""
    counterpart, recorded = COUNTERPARTS[weka_name], recorded_sets(weka_name)
    tree_sizes = {row["dataset"]: row["j48_size"] for row in read_rows("weka/models.csv")}
    with Weka() as weka:
        for name in chosen_sets(recorded or dataset_index(), arguments):
            run = None if recorded else weka.run(weka_name, name, recorded_folds(name), arguments.cap)
            if not recorded and not run:
                print(
                    f"  {name} is left out: Weka refuses it, or needs over {arguments.cap:g} s",
                    file=sys.stderr,
                )
                continue
            result = compare(weka_name, name, run and run.predictions)
            line = {"dataset": name, **asdict(result), "weka_spread": np.nan}
            gap = abs(result.accuracy - result.weka_accuracy)
            far = result.rows >= LARGE_SET_ROWS and gap > LARGE_SET_GAP
            if far and counterpart.agreement is None and counterpart.build().properties.randomised:
                line["weka_spread"] = spread(result.weka_accuracy, other_accuracies(weka, weka_name, name), gap)
            if weka_name == "J48" and tree_sizes.get(name):
                line |= {"tree_size": tree_size(name), "weka_tree_size": int(tree_sizes[name])}
            yield line


def spread(first, others, enough):
    """The span of these accuracies, taking no more of them once it is `enough`."""
    seen = [first]
    for accuracy in others:
        seen.append(accuracy)
        if np.ptp(seen) >= enough:
            break
    return np.ptp(seen)


def other_accuracies(weka, weka_name, name):
    """Weka's accuracy under other seeds. Its Ridor takes no seed, so that gets the rows in other orders."""
    dataset, folds = shared_dataset(name), recorded_folds(name)
    for seed in OTHER_SEEDS:
        if weka_name == "Ridor":
            order = np.random.default_rng(seed).permutation(len(dataset))
            yield weka.run(weka_name, Dataset(name, dataset.X.take(order), dataset.y[order]), folds[order]).accuracy
        else:
            yield weka.run(f"{weka_name} -S {seed}", name, folds).accuracy


def tree_size(name):
    dataset = shared_dataset(name)
    labelled = dataset.y >= 0
    return COUNTERPARTS["J48"].build().fit(dataset.X.take(labelled), dataset.y[labelled]).tree_.size


def summarise(weka_name, sets):
    counterpart, large = COUNTERPARTS[weka_name], sets[sets.rows >= LARGE_SET_ROWS]
    if counterpart.agreement is None:
        target = f"accuracy within {100 * MEAN_ACCURACY_GAP:g}, each large set {100 * LARGE_SET_GAP:g}"
        too_far = (large.gap.abs() > LARGE_SET_GAP) & ~(large.weka_spread >= large.gap.abs())
        met = abs(sets.gap.mean()) <= MEAN_ACCURACY_GAP and not too_far.any()
    else:
        target = f"agreement {100 * counterpart.agreement:g}%"
        target += f", each set {counterpart.worst_agreement:.0%}" if counterpart.worst_agreement else ""
        met = sets.agreement.mean() >= counterpart.agreement and sets.agreement.min() >= counterpart.worst_agreement
    return {
        "learner": counterpart,
        "Weka's": weka_name,
        "sets": len(sets),
        "mean agreement": f"{sets.agreement.mean():.2%}",
        "worst agreement": f"{sets.agreement.min():.1%}",
        "accuracy": f"{sets.accuracy.mean():.2%}",
        "Weka's accuracy": f"{sets.weka_accuracy.mean():.2%}",
        "worst gap, large sets": f"{100 * max(large.gap, key=abs):+.1f}" if len(large) else "",
        "no answer from Weka": sets.abstained.sum(),
        "target": target,
        "met": "yes" if met else "NO",
    }


def worst_sets(weka_name, sets, count):
    if COUNTERPARTS[weka_name].agreement is not None:
        worst = sets[sets.agreement < 1].nsmallest(count, "agreement")
        return [f"{each.dataset} {each.agreement:.1%}" for each in worst.itertuples()]
    return [
        f"{each.dataset} {100 * each.gap:+.1f} ({each.rows} rows"
        + (")" if np.isnan(each.weka_spread) else f"; Weka's seeds span {100 * each.weka_spread:.1f})")
        for each in sets.loc[sets.gap.abs().nlargest(count).index].itertuples()
    ]


def report(figures, count):
    figures = figures.assign(gap=figures.accuracy - figures.weka_accuracy)
    by_learner = list(figures.groupby("weka", sort=False))
    print_markdown([summarise(*each) for each in by_learner])
    print(f"Gaps are our accuracy less Weka's, in points; a large set has {LARGE_SET_ROWS} rows or more.")
    print(f"A gap on a large set is excused where Weka's accuracy spans as much over {len(OTHER_SEEDS) + 1} seeds.")
    print("The rows with no answer from Weka, which gave every class zero, count as disagreements.\n")
    for weka_name, sets in by_learner:
        print(
            f"- {COUNTERPARTS[weka_name]}, worst sets: {', '.join(worst_sets(weka_name, sets, count)) or 'all agree'}"
        )
        if weka_name == "J48" and "tree_size" in sets:
            sized = sets.dropna(subset="tree_size")
            other = sized[sized.tree_size != sized.weka_tree_size]
            met = "met" if len(sized) - len(other) >= SAME_TREE_SIZE * len(sized) else "NOT met"
            print(f"- j48 has Weka's tree size on {len(sized) - len(other)} of {len(sized)} sets", end="")
            print(f" (target {SAME_TREE_SIZE:.0%}: {met})", end="")
            print("".join(f"; {s.dataset} {s.tree_size:.0f} for {s.weka_tree_size:.0f}" for s in other.itertuples()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser)
    parser.add_argument("--cap", type=float, default=5, help="CPU seconds per set where Weka has to be run")
    parser.add_argument("--worst", type=int, default=8, help="how many of each learner's worst sets to list")
    arguments = parser.parse_args()
    report(gather(lambda name: measure(name, arguments), "agreement.csv", arguments), arguments.worst)


if __name__ == "__main__":
    main()
