"""A booster's fitted trees apart from its scikit-learn wrapper, and the callbacks that end its rounds."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from openmeta.learners.rounds import Stopping


class BoostedTrees:
    """Predicts with the library's own model, whose state is that library's own file format."""

    def __init__(self, library: str, fitted: Any, is_regressor: bool) -> None:
        self.library, self.is_regressor = library, is_regressor
        # The other two apply their link functions themselves.
        loss = fitted.get_all_params()["loss_function"] if library == "catboost" else ""
        self.is_logarithmic = loss.startswith(("Poisson", "Tweedie"))
        self.model = (
            fitted.booster_ if library == "lightgbm" else fitted.get_booster() if library == "xgboost" else fitted
        )

    def predict(self, frame: pd.DataFrame, rounds: int) -> np.ndarray:
        """Return the values, or the probabilities of the classes that it saw, after so many rounds."""
        if self.library == "lightgbm":
            output = self.model.predict(frame, num_iteration=rounds, num_threads=1)
        elif self.library == "xgboost":
            output = self.model.inplace_predict(frame, iteration_range=(0, rounds))
        else:
            kind = "Exponent" if self.is_logarithmic else "RawFormulaVal" if self.is_regressor else "Probability"
            output = self.model.predict(frame, prediction_type=kind, ntree_end=rounds, thread_count=1)
        output = np.asarray(output, np.float64)
        return output if self.is_regressor or output.ndim == 2 else np.column_stack([1 - output, output])

    def __getstate__(self) -> dict[str, Any]:
        if self.library == "lightgbm":
            content = self.model.model_to_string(num_iteration=-1).encode()
        elif self.library == "xgboost":
            content = self.model.save_raw("ubj")
        else:
            content = _catboost_bytes(self.model)
        return vars(self) | {"model": np.frombuffer(content, np.uint8)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        content = state["model"].tobytes()
        if self.library == "lightgbm":
            self.model = import_module("lightgbm").Booster(model_str=content.decode())
        elif self.library == "xgboost":
            self.model = import_module("xgboost").Booster({"nthread": 1}, model_file=bytearray(content))
        else:
            self.model = import_module("catboost").CatBoost().load_model(blob=content)


def _catboost_bytes(model: Any) -> bytes:
    with TemporaryDirectory() as folder:  # It saves only to a path.
        model.save_model(path := f"{folder}/model.cbm")
        return Path(path).read_bytes()


def stopping_arguments(library: str, booster: Any, stopping: Stopping) -> dict[str, Any]:
    """Make the booster ask `stopping` after each round, and return what its `fit` needs for that."""
    module = import_module(library)

    def latest(scores_by_set: dict[str, dict[str, list[float]]], is_gain: Callable[[str], bool]) -> float | None:
        """As in the libraries, the metric that was asked for decides, and of several the last."""
        scores = [each for name, found in scores_by_set.items() if name != "learn" for each in found.items()]
        asked = str(booster.get_params().get("eval_metric")).partition(":")[0]
        scores = [each for each in scores if each[0].partition(":")[0] == asked] or scores
        return next((-values[-1] if is_gain(metric) else values[-1] for metric, values in reversed(scores)), None)

    def after_lightgbm_round(state: Any) -> None:
        scores = state.evaluation_result_list
        loss = next((-each[2] if each[3] else each[2] for each in scores), None)
        if not stopping.goes_on(state.iteration + 1, loss):
            raise module.callback.EarlyStopException(state.iteration, scores)

    if library == "lightgbm":
        return {"callbacks": [after_lightgbm_round]}
    if library == "xgboost":

        class Stop(module.callback.TrainingCallback):  # type: ignore[name-defined]
            def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
                return not stopping.goes_on(epoch + 1, latest(evals_log, lambda name: name.startswith("auc")))

        booster.set_params(callbacks=[Stop()])
        return {}

    class GoOn:
        def after_iteration(self, info: Any) -> bool:
            return stopping.goes_on(info.iteration, latest(info.metrics, module.core.is_maximizable_metric))

    return {"callbacks": [GoOn()], "use_best_model": False}
