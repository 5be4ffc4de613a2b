"""Print the 95% intervals behind the study's findings, from its saved results. It runs no learner.

Each statistic is above zero if the paper is right. The claim holds if the whole interval is, and differs if it is
all below. Over datasets, intervals come from resampling them, each with its variants. On one dataset they are
binomial, and wider than a paired test's, since saved results have no predictions.
"""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
RESAMPLES = 2000
MEASURES = ["accuracy", "macro_f_measure", "macro_precision", "macro_recall"]
BAGGED_TREES = [f"bagging({base})" for base in ("part", "lmt", "nbtree", "j48")]

RUNS = pd.read_csv(HERE / "results.csv.gz", low_memory=False).query("status == 'ok'")
TASKS = pd.read_csv(HERE / "tasks.csv.gz").set_index("task")
FACTS = pd.DataFrame(
    [json.loads(row.properties) | json.loads(row.qualities)["values"] for row in TASKS.itertuples()], TASKS.index
)


def show(claim: str, value: float, low: float, high: float, basis: str) -> None:
    verdict = "holds" if low > 0 else "differs" if high < 0 else "cannot tell"
    print(f"{claim}: {value:.3g} ({low:.3g} to {high:.3g}), {basis}: {verdict}")


def over_datasets(claim: str, table: pd.DataFrame, statistic: Callable[[pd.DataFrame], float]) -> None:
    table = table.dropna()
    names = table.index.str.partition("/").get_level_values(0)
    groups = list(table.groupby(FACTS["group"][names].to_numpy()).indices.values())
    draws = np.random.default_rng(1).integers(len(groups), size=(RESAMPLES, len(groups)))
    values = [statistic(table.iloc[np.concatenate([groups[each] for each in draw])]) for draw in draws]
    show(claim, statistic(table), *np.nanquantile(values, [0.025, 0.975]), f"{len(table)} datasets")


def on_average(claim: str, values: pd.Series) -> None:
    over_datasets(claim, values.to_frame(), lambda rows: rows.to_numpy().mean())


def rising(claim: str, x: pd.Series, y: pd.Series) -> None:
    table = pd.concat([x, y], axis=1).astype(float)
    over_datasets(f"{claim}, Spearman's rho", table, lambda rows: rows.corr("spearman").iloc[0, 1])


def on_task(claim: str, task: str, plus: list[str], minus: list[str], rows: int) -> None:
    """Show a sum of accuracies less another, in points."""
    scores = RUNS[RUNS["task"] == task].set_index("setup")["accuracy"]
    gap, both = scores[plus].sum() - scores[minus].sum(), scores[plus + minus]
    margin = 1.96 * np.sqrt((both * (1 - both)).sum() / rows)
    show(claim, *(100 * np.array([gap, gap - margin, gap + margin])), task)


def scores(measure: str = "accuracy", runs: pd.DataFrame = RUNS) -> pd.DataFrame:
    return runs.pivot(index="task", columns="setup", values=measure)


def swept(pattern: str) -> pd.DataFrame:
    """Return accuracies in points, with a row per task and a column per value that the pattern finds."""
    spelled_out = RUNS["setup"].replace("smo(kernel=rbf)", "smo(kernel=rbf, gamma=0.01)")
    runs = RUNS.assign(setup=spelled_out.str.extract(pattern)[0].astype(float)).dropna(subset="setup")
    return 100 * scores(runs=runs)


def scaled(setups: list[str]) -> dict[str, pd.DataFrame]:
    """Return each measure as the analysis `ranking` scales it, on the datasets where all these setups ran."""
    found = {}
    for measure in MEASURES:
        values = scores(measure, RUNS[RUNS["setup"].isin(setups)]).dropna()
        gains = values.sub(values["zeror"], axis=0).clip(lower=0)
        found[measure] = gains.div(gains.max(axis=1), axis=0)
    return found


def letter() -> None:
    task = "letter/holdout33"
    known = RUNS[RUNS["task"] == task].set_index("setup")["accuracy"]

    def gap(claim: str, plus: list[str], minus: list[str]) -> None:
        on_task(claim, task, plus, minus, round(0.33 * FACTS["NumberOfInstances"]["letter"]))

    def part(flow: str, percent: int) -> str:
        return f"downsample({flow}, percent={percent})"

    rbf = known[known.index.str.startswith("smo(kernel=rbf")]
    gap("1. the best RBF kernel over the cubic one", [rbf.idxmax()], ["smo(exponent=3)"])
    gap("1. the best gamma over the worst", [rbf.idxmax()], [rbf.idxmin()])
    gap("1. 101 trees over one", ["random_forest(trees=101)"], ["random_forest(trees=1)"])
    for base in ("knn", "logistic"):
        plus, minus = ["bagging(random_tree)", base], ["random_tree", f"bagging({base})"]
        gap(f"1. bagging's gain for the random tree over that for {base}", plus, minus)
    for gamma in (1.44, 4.83, 100):
        gap(f"2. gamma 16.2 over {gamma}", ["smo(kernel=rbf, gamma=16.2)"], [f"smo(kernel=rbf, gamma={gamma})"])
    gap("6. logistic over J48 at 10%", [part("logistic", 10)], [part("j48", 10)])
    gap("6. J48 over logistic at 100%", [part("j48", 100)], [part("logistic", 100)])
    gap("6. the forest over logistic at 10%", [part("random_forest", 10)], [part("logistic", 10)])
    gap("6. HyperPipes at 10% over 100%", [part("hyperpipes", 10)], [part("hyperpipes", 100)])
    raced = "raced_logitboost(stump)"
    plus, minus = [part(raced, 100), part("j48", 10)], [part(raced, 10), part("j48", 100)]
    gap("6. the rise of raced LogitBoost over J48's", plus, minus)


def rankings() -> None:
    at_defaults = RUNS[~RUNS["task"].str.contains("/") & ~RUNS["setup"].str.contains("=|^downsample")]
    counts = at_defaults["setup"].value_counts()
    for least in (counts["bagging(lmt)"], counts["nbtree"]):
        each = scaled(counts.index[counts >= least].tolist())
        mean = sum(each.values()) / len(each)
        print("   leaders:", mean.dropna().mean().nlargest(8).round(3).to_dict())
        trees = mean.columns.isin(BAGGED_TREES)
        over_datasets(
            "3. the best bagged tree over the best other flow",
            mean,
            lambda rows, trees=trees: rows.mean()[trees].max() - rows.mean()[~trees].max(),
        )
    on_average("3. boosted J48 over the boosted stump", mean["adaboost(j48)"] - mean["adaboost(stump)"])
    gains = {
        measure: sum(values[f"bagging({base})"] - values[base] for base in ("j48", "part")) / 2
        for measure, values in each.items()
    }
    more = (gains["macro_precision"] + gains["macro_recall"]) / 2 - gains["accuracy"]
    on_average("3. bagging's gain in precision and recall over that in accuracy, for J48 and PART", more)


def parameters() -> None:
    trees = swept(r"^random_forest\(trees=(\d+)\)$")[[1, 3, 11, 33, 101]].dropna()
    trees = trees[~trees.index.str.partition("/").get_level_values(0).duplicated()]
    on_average("4. half a point less the gain from 33 to 101 trees", 0.5 - trees[101] + trees[33])
    scatter = trees.diff(axis=1).diff(axis=1).abs().mean(axis=1)
    rising("4. less scatter with more rows", FACTS["NumberOfInstances"], -scatter)
    monks, forests = "monks-problems-2_test", [["random_forest(trees=1)"], ["random_forest(trees=101)"]]
    on_task("4. one tree over 101", monks, *forests, FACTS["NumberOfInstances"][monks])
    gamma = swept(r"^smo\(kernel=rbf, gamma=([\d.]+)\)$")
    gamma = gamma[gamma.max(axis=1) > gamma.min(axis=1)]
    guess = 100 * scores(runs=RUNS[RUNS["setup"] == "zeror"])["zeror"].reindex(gamma.index)
    has_fallen = gamma[100] - guess < (gamma.max(axis=1) - guess) / 2
    on_average("2. the share that loses half its lead over ZeroR at gamma 100, less a half", has_fallen - 0.5)
    best = gamma.apply(lambda row: (ties := row.index[row == row.max()])[(len(ties) - 1) // 2], axis=1)
    rising("5. a lower best gamma with more attributes", FACTS["NumberOfFeatures"], -best)


def j48_and_oner() -> None:
    both = scores(runs=RUNS[RUNS["setup"].isin(["j48", "oner"]) & ~RUNS["task"].str.contains("/")])
    gain = (100 * (both["j48"] - both["oner"])).round(5)
    on_average("7. the share of draws, less a fifth", (gain.abs() <= 4) - 0.2)
    on_average("7. the share of large wins, less a fifth", (gain > 20) - 0.2)
    rising("9. more classes in later years", FACTS["year"][gain.index], FACTS["NumberOfClasses"])
    rising("10. a larger gain in later years", FACTS["year"], gain)


def bias() -> None:
    runs = RUNS[RUNS["task"].str.endswith("/10x2")]
    share = 100 * scores("share", runs.eval("share = kw_bias / (kw_bias + kw_variance)")).dropna()

    def lead(rows: pd.DataFrame, flow: str) -> float:
        return rows[flow].mean() - rows.drop(columns=flow).mean().max()

    over_datasets("11. naive Bayes over the highest other", share, lambda rows: lead(rows, "naive_bayes"))
    over_datasets("11. the lowest other over the random tree", -share, lambda rows: lead(rows, "random_tree"))
    on_average("11. bagged REPTree over REPTree", share["bagging(reptree)"] - share["reptree"])
    for boost in ("adaboost", "logitboost"):
        on_average(f"11. the stump over {boost}", share["stump"] - share[f"{boost}(stump)"])
    for flow in share:
        rising(f"12. more bias with more rows, for {flow}", FACTS["NumberOfInstances"], share[flow])


if __name__ == "__main__":
    for questions in (letter, parameters, j48_and_oner, bias, rankings):
        questions()
