"""The handler of each request to the API or for a file. The first route that matches counts."""

from collections.abc import Callable

from starlette.convertors import Convertor, IntegerConvertor, register_url_convertor

from openmeta.hub import (
    curation,
    datasets,
    downloads,
    evaluations,
    flows,
    qualities,
    run_upload,
    runs,
    setups,
    studies,
    tasks,
)
from openmeta.hub.call import Call, Plain
from openmeta.hub.errors import ApiError

Handler = Callable[..., bytes | Plain]


class _Id(IntegerConvertor):
    regex = "[0-9]{1,18}"  # A longer number would overflow in SQLite.


class _Segments(Convertor[list[str]]):
    regex = "(?:/.*)?"

    def convert(self, value: str) -> list[str]:
        return value.split("/")[1:]


def _unknown(call: Call, rest: list[str]) -> bytes:
    raise ApiError(100)


register_url_convertor("id", _Id())
register_url_convertor("segments", _Segments())

API: dict[str, Handler] = {
    "GET /data/{dataset_id:id}": datasets.get,
    "GET /data/features/{dataset_id:id}": datasets.features,
    "GET /data/list{pairs:segments}": datasets.listing,
    "POST /data": datasets.upload,
    "GET /data/qualities/{dataset_id:id}": qualities.get,
    "GET /data/qualities/{dataset_id:id}/{engine_id:id}": qualities.get,
    "GET /data/qualities/list": qualities.names,
    "POST /data/qualities": qualities.upload,
    "GET /task/{task_id:id}": tasks.get,
    "GET /task/list{pairs:segments}": tasks.listing,
    "POST /task": tasks.upload,
    "GET /estimationprocedure/list": tasks.procedures,
    "GET /tasktype/list": tasks.task_types,
    "GET /flow/{flow_id:id}": flows.get,
    "GET /flow/list{pairs:segments}": flows.listing,
    "POST /flow/exists": flows.exists,
    "POST /flow": flows.upload,
    "GET /setup/{setup_id:id}": setups.get,
    "GET /setup/list{pairs:segments}": setups.listing,
    "POST /setup/exists": setups.exists,
    "GET /run/{run_id:id}": runs.get,
    "GET /run/list{pairs:segments}": runs.listing,
    "GET /run/trace/{run_id:id}": runs.trace,
    "POST /run": run_upload.upload,
    "GET /evaluation/list{pairs:segments}": evaluations.listing,
    "GET /evaluationmeasure/list": evaluations.measure_names,
    "GET /user/list{pairs:segments}": evaluations.users,
    "GET /study/list{pairs:segments}": studies.listing,
    "GET /study/{name}": studies.get,
    "POST /study": studies.upload,
    "POST /study/{study_id:id}/{action}": studies.change_members,
    "POST /{kind}/status/update": curation.set_status,
    "POST /{kind}/{action}": curation.change_tag,
    "DELETE /{kind}/{entity_id:id}": curation.delete,
    "GET,POST,DELETE {rest:segments}": _unknown,
}
FILES: dict[str, Handler] = {
    "GET /data/download/{number:id}{name:segments}": downloads.file,
    "GET /data/v1/download/{number:id}{name:segments}": downloads.file,
    "GET /datasets/{folder:id}/{dataset_id:id}/{name}": downloads.parquet,
    "GET /api_splits/get/{task_id:id}{name:segments}": downloads.splits,
}
