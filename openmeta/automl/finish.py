"""From a search's selection to a fitted ensemble, in the time that is left."""

import time
from functools import partial
from itertools import count, takewhile

from openmeta.automl.candidates import Candidate
from openmeta.automl.ensemble import Ensemble
from openmeta.automl.layout import REFIT
from openmeta.automl.search import Search
from openmeta.automl.selection import Pick, Selection
from openmeta.automl.workers import Workers
from openmeta.learners._base import Learner

_SECONDS_PER_ROW = 0.0007  # The most that the ensemble may take to predict a row in a batch.


def fit_members(search: Search) -> None:
    """Fit the members to all rows, heaviest first, and then to the folds on which they have no model."""
    layout, picks = search.layout, [each for each in search.selection.picks if each.candidate is not search.baseline]
    ends, workers, is_over = search.budget.at(1) - search.closing_seconds, Workers(search.budget.jobs), False
    queue = [(pick, REFIT) for pick in sorted(picks, key=lambda each: bool(each.candidate.models))]
    folds = range(search.folds if search.budget.setups else len(layout.folds)) if not layout.is_by_time else [0]
    queue += [(pick, fold) for fold in folds for pick in picks if fold not in pick.candidate.models]
    try:
        while queue or workers.running:
            while queue and workers.has_room:
                pick, fold = queue.pop(0)
                candidate, left = pick.candidate, ends - time.monotonic()
                if candidate.fit_seconds(pick.rounds) * (1.35 if fold == REFIT else 1) < left:
                    fit = partial(layout.fit, candidate.estimator, fold, pick.rounds or None, lambda: is_over)
                    workers.start((candidate, fold), fit)
            if not workers.running or not (ended := workers.wait(ends + 0.03 * search.budget.seconds)):
                return
            if isinstance(ended[1], Learner):
                ended[0][0].models[ended[0][1]] = ended[1]
    finally:
        is_over = True


def usable_selection(search: Search) -> tuple[Selection, list[Candidate]]:
    """Return the search's selection, or if a member has no model a new one; and the candidates that it is among."""
    selection, selector = search.selection, search.selector
    if all(_models(search, pick) for pick in selection.picks):
        return selection, selector.candidates
    chosen = {pick.candidate: pick for pick in selection.picks}
    among = [each for each in selector.candidates if _models(search, chosen.get(each) or selector.alone(each).picks[0])]
    return selector.select(among), among


def build_ensemble(search: Search, selection: Selection) -> Ensemble:
    picks, layout = selection.picks, search.layout
    models = [_models(search, pick) for pick in picks]
    seconds = [pick.candidate.row_seconds(pick.rounds) for pick in picks]
    while sum(len(own) * each for own, each in zip(models, seconds, strict=True)) > _SECONDS_PER_ROW:
        spare = [place for place, own in enumerate(models) if len(own) > 1]
        if not spare or search.budget.setups:
            break
        own = models[max(spare, key=lambda place: seconds[place] * len(models[place]) / picks[place].weight)]
        del own[max(own)]
    return Ensemble(
        [pick.candidate.estimator for pick in picks],
        weights=[pick.weight for pick in picks],
        rounds=[pick.rounds or None for pick in picks],
        powers=[pick.power for pick in picks],
        fold_models=[len(own.keys() - {REFIT}) for own in models],
        refits=[REFIT in own for own in models],
        power=selection.power,
        balance=selection.balance,
        floor=search.selector.floor,
        folds=layout.fold_count,
        rows=layout.rows,
        random_state=layout.seed,
    ).with_models(layout, models)


def _models(search: Search, pick: Pick) -> dict[int, Learner]:
    """Return the refit, and the models of the first folds without a gap. By time, only the latest fold's serves."""
    own = pick.candidate.models
    folds = list(takewhile(own.__contains__, count()))[: 1 if search.layout.is_by_time else None]
    return {fold: own[fold] for fold in (*folds, REFIT) if fold in own}
