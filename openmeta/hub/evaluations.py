"""The listing of evaluations, and of the measures and users that go with it."""

from openmeta.exchange.wire import xml
from openmeta.exchange.wire.runs import SCORE_NAMES, TIME_NAMES
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.listing import checked, columns, listed, read_selection
from openmeta.store.hub.listings import count_runs, list_evaluations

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

_COLUMNS = {theirs: ours for ours, theirs in SCORE_NAMES.items()}
_FOLD_COLUMNS = _COLUMNS | {theirs: f"{ours} * 1000" for ours, theirs in TIME_NAMES.items()}


def listing(call: Call, pairs: list[str]) -> bytes:
    options = ("function", "per_fold", "sort_order")
    selection, given = read_selection(call, "evaluation", pairs, *options)
    function, per_fold, order = map(given.get, options)
    if per_fold not in (None, "true", "false"):
        raise ApiError(547)
    if order not in (None, "asc", "desc"):
        raise ApiError(549)
    if function not in (None, *MEASURES):
        raise ApiError(542)
    by_fold = per_fold == "true"
    if by_fold and count_runs(call.store, selection) > 10_000:
        raise ApiError(548)
    ours = _FOLD_COLUMNS if by_fold else _COLUMNS
    measures = {name: ours.get(name) for name in ([function] if function else MEASURES)}
    rows = list_evaluations(call.store, selection, measures, by_fold, order == "desc" if order else None)
    renamed = {"run_id": "id", "data_id": "dataset_id", "upload_time": "created"}
    renamed |= {"values": "value"} if by_fold else {"value": "value", "array_data": "array_data"}
    names = ("uploader", "task_id", "setup_id", "flow_id", "flow_name", "data_name", "function")
    rows = [row | {"evaluation_engine_id": 1} for row in columns(checked("evaluation", rows), *names, **renamed)]
    return xml.document("evaluations", {"evaluation": rows})


def measure_names(call: Call) -> bytes:
    return xml.document("evaluation_measures", {"measures": {"measure": MEASURES}})


def users(call: Call, pairs: list[str]) -> bytes:
    return xml.document("users", {"user": listed(call, "user", pairs)})
