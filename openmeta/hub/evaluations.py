"""The listing of evaluations, and of the measures and users that go with it."""

from openmeta.exchange.wire import xml
from openmeta.exchange.wire.runs import SCORE_NAMES, TIME_NAMES
from openmeta.hub import filters, runs
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.routing import Routes

route = Routes()

# The only names under which OpenML takes an uploaded value.
MEASURES = """
    area_under_roc_curve average_cost binominal_test build_cpu_time build_memory c_index chi-squared class_complexity
    class_complexity_gain confusion_matrix correlation_coefficient cortana_quality coverage f_measure information_gain
    jaccard joint_entropy kappa kb_relative_information_score kohavi_wolpert_bias_squared kohavi_wolpert_error
    kohavi_wolpert_sigma_squared kohavi_wolpert_variance kononenko_bratko_information_score
    matthews_correlation_coefficient mean_absolute_error mean_class_complexity mean_class_complexity_gain mean_f_measure
    mean_kononenko_bratko_information_score mean_precision mean_prior_absolute_error mean_prior_class_complexity
    mean_recall mean_weighted_area_under_roc_curve mean_weighted_f_measure mean_weighted_precision number_of_instances
    os_information pattern_team_auroc10 positives precision predictive_accuracy prior_class_complexity prior_entropy
    probability quality ram_hours recall relative_absolute_error root_mean_prior_squared_error root_mean_squared_error
    root_relative_squared_error run_cpu_time run_memory run_virtual_memory scimark_benchmark
    single_point_area_under_roc_curve total_cost unclassified_instance_count unweighted_recall usercpu_time_millis
    usercpu_time_millis_testing usercpu_time_millis_training wall_clock_time_millis wall_clock_time_millis_testing
    wall_clock_time_millis_training webb_bias webb_error webb_variance weighted_recall
""".split()  # noqa: SIM905

_CODES = filters.Codes(542, 544, 541, 545, 10_000, 546, 543, 540)
_COLUMNS = {theirs: ours for ours, theirs in SCORE_NAMES.items()}
_FOLD_COLUMNS = _COLUMNS | {theirs: f"{ours} * 1000" for ours, theirs in TIME_NAMES.items()}


@route("GET", "evaluation/list/*")
def listing(call: Call, segments: list[str]) -> bytes:
    allowed = runs.FILTERS | {name: filters.option() for name in ("function", "per_fold", "sort_order")}
    query = filters.Listing(segments, _CODES, allowed)
    runs.check_study(call, query, 555)
    function, per_fold, order = (query.options.get(name) for name in ("function", "per_fold", "sort_order"))
    if per_fold not in (None, "true", "false"):
        raise ApiError(547)
    if order not in (None, "asc", "desc"):
        raise ApiError(549)
    if function not in (None, *MEASURES):
        raise ApiError(542)
    call.registry.catch_up()
    if per_fold == "true":
        if call.value(f"SELECT count(*) FROM {runs.RUNS} WHERE {query.condition()}", *query.arguments) > 10_000:
            raise ApiError(548)
        query.conditions.append(runs.WITH_FOLDS)
    # Only names from our own list reach the SQL.
    names = [function] if function else MEASURES
    values = {name: _per_fold(name) if per_fold == "true" else _pooled(name) for name in names}
    value = f"CASE measure {' '.join(f'WHEN {name!r} THEN {each}' for name, each in values.items())} END"
    measures = " UNION ALL ".join(f"SELECT {name!r} AS measure" for name in names)
    per_class = _kept("array_data", "measure", "fold IS NULL")
    select = (
        f"SELECT run.id AS run_id, uploader, task_id, hub_run.setup_id, flow_id, {runs.FLOW_NAME} AS flow_name, "
        "dataset_id AS data_id, dataset.name AS data_name, 1 AS evaluation_engine_id, measure AS function, "
        "created AS upload_time, "
        + (f'{value} AS "values"' if per_fold == "true" else f"{value} AS value, {per_class} AS array_data")
        + f" FROM {runs.RUNS} CROSS JOIN ({measures})"
    )
    query.conditions += ["status = 'ok'", f"{value} IS NOT NULL"]
    rows = query.rows(call, select, f"{value} {order}, run.id" if order else "run.id")
    return xml.document("evaluations", {"evaluation": [dict(row) for row in rows]})


def _kept(what: str, name: str, condition: str) -> str:
    return (
        f"(SELECT {what} FROM hub_evaluation AS kept WHERE kept.run_id = run.id AND kept.name = {name} AND {condition})"
    )


def _pooled(name: str) -> str:
    return f"run.{_COLUMNS[name]}" if name in _COLUMNS else _kept("value", repr(name), "fold IS NULL")


def _per_fold(name: str) -> str:
    if (column := _FOLD_COLUMNS.get(name)) is None:
        return _kept("'[' || group_concat(value) || ']'", repr(name), "fold IS NOT NULL")
    return f"(SELECT '[' || group_concat(fold.{column}) || ']' FROM fold WHERE fold.run_id = run.id)"


@route("GET", "evaluationmeasure/list")
def measure_names(call: Call) -> bytes:
    return xml.document("evaluation_measures", {"measures": {"measure": MEASURES}})


@route("GET", "user/list/*")
def users(call: Call, segments: list[str]) -> bytes:
    query = filters.Listing(segments, filters.Codes(542, 544, 541, 545), {"user_id": filters.among("id")})
    rows = query.rows(call, "SELECT id, name AS username FROM hub_user", "id")
    return xml.document("users", {"user": [dict(row) for row in rows]})
