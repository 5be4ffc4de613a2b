"""What to search: Auto-WEKA's ranges in this library's parameter names, or a space of the user's."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np
from ConfigSpace import Categorical, Configuration, ConfigurationSpace, Float, ForbiddenValueError, InCondition, Integer
from ConfigSpace.hyperparameters import FloatHyperparameter, Hyperparameter, IntegerHyperparameter
from sklearn.base import clone

from openmeta.errors import InputError, unknown
from openmeta.filtering.filters import GFilter
from openmeta.filtering.members import member_names
from openmeta.filtering.vectorize import Vectorize
from openmeta.filtering.wrapper import Wrapper
from openmeta.learners._base import Learner
from openmeta.learners._options import Number, Switch
from openmeta.learners.boosters import own_booster
from openmeta.learners.identity import choices_of, defaults_of, digest_of
from openmeta.learners.prepared import Regressor
from openmeta.tuning.ranges import LogRange

_When = tuple[str, Sequence[Any]] | None  # another parameter, and its values for which this one is searched
_HOLDERS = (Wrapper, Vectorize, Regressor)  # A search looks through these, to the learner inside.


class Space:
    """The configurations of one estimator."""

    def __init__(self, estimator: Any, given: Any = None) -> None:
        self._estimator = estimator
        # A gate exists only in the space. Closed, it gives its parameter a value outside the range.
        self._gates: dict[str, tuple[str, Any]] = {}
        # A user's choices as given. ConfigSpace would bring numbers to one type, and holds 1 and 1.0 for equal.
        self._choices: dict[str, Sequence[Any]] = {}
        if given is None:
            self.configurations = ConfigurationSpace()
            self._add_ranges()
        else:
            self.configurations, self._choices = _given_space(estimator, given)
        known, names = _settings(estimator), [name for name in self.configurations if name not in self._gates]
        # LightGBM's classes take more parameters than they list.
        self._paths = {name: name if name in known or given is None else _path(estimator, name) for name in names}

    def parameters(self, configuration: Configuration) -> dict[str, Any]:
        """Return the arguments of the estimator's `set_params`."""
        parameters = {}
        for name, value in configuration.items():
            if name in self._choices:
                value = self._choices[name][_position(configuration, name)]
            if name not in self._gates:
                parameters[self._paths[name]] = _plain(value)
            elif not value:
                gated, closed = self._gates[name]
                parameters[self._paths[gated]] = closed
        return dict(sorted(parameters.items()))

    @property
    def searched(self) -> list[str]:
        """The names that `parameters` may hold."""
        return list(self._paths.values())

    def configuration(self, parameters: Mapping[str, Any]) -> Configuration:
        """Return the default with these parameters changed. Those without effect in it are passed over."""
        given = {_path(self._estimator, name): value for name, value in parameters.items()}
        for name in sorted(given.keys() - self.searched):
            raise unknown("parameter", name, self.searched, "among those that are searched")
        values: dict[str, Any] = {}
        for name, parameter in self.configurations.items():  # Parents come before their children.
            if not all(each.satisfied_by_value(values) for each in self.configurations.parent_conditions_of[name]):
                continue
            subject, closed = self._gates.get(name, (name, None))
            if (path := self._paths[subject]) not in given:
                values[name] = parameter.default_value
            elif name in self._gates:
                values[name] = given[path] != closed
            else:
                values[name] = _legal(parameter, given[path], self._choices.get(name))
        try:
            return Configuration(self.configurations, values=values)
        except ForbiddenValueError:
            raise InputError(f"the space forbids the setting {dict(parameters)}") from None

    def changes(self, parameters: Mapping[str, Any]) -> dict[str, Any] | None:
        """Return the fewest parameters that give the same configuration, or None if it lies outside the space."""
        try:
            found = self.parameters(self.configuration(parameters))
        except InputError:
            return None
        defaults = {path: self.configurations[name].default_value for name, path in self._paths.items()}
        defaults |= self.parameters(self.configurations.get_default_configuration())
        exact = {self._paths[name] for name in self._choices}
        return {
            name: value
            for name, value in found.items()
            if (not _is_same(value, defaults[name]) if name in exact else value != defaults[name])
        }

    def was_coerced(self, is_listed: bool) -> bool:
        """Return whether releases that left choices to ConfigSpace tried values that are not among them.

        It turned a drawn number into the widest type of its list, and kept a default that merely equals a choice.
        """
        own = _settings(self._estimator)
        for name, choices in self._choices.items():
            values, start = [_plain(each) for each in choices], _plain(own[self._paths[name]])
            is_drawn = not is_listed and all(isinstance(each, Real) for each in values)
            types = set(map(type, values)) if is_drawn else set()
            if isinstance(start, Real) and (place := _place_of(start, values)) is not None:
                types |= {type(start), type(values[place])}
            owner, _, parameter = self._paths[name].rpartition("__")
            if len(types) > 1 and not _takes_any_number(own[owner] if owner else self._estimator, parameter):
                return True
        return False

    def build(self, parameters: Mapping[str, Any]) -> Any:
        own = _settings(self._estimator)
        # CatBoost cannot be cloned once a parameter was set to None.
        changed = {name: value for name, value in parameters.items() if not (value is None is own.get(name, 0))}
        return clone(self._estimator).set_params(**deepcopy(changed))

    def _add_ranges(self) -> None:
        learner, prefix = self._estimator, ""
        while isinstance(learner, _HOLDERS):
            # One more dimension is far cheaper than a choice of threshold within every fit.
            if isinstance(learner, GFilter) and len(thresholds := learner.thresholds()) > 1:
                self.configurations.add(Categorical(f"{prefix}phi", thresholds, ordered=True, default=thresholds[0]))
            learner, prefix = learner.estimator, f"{prefix}estimator__"
        if isinstance(own := own_booster(learner) or learner, Learner):
            _add_learner(_Ranges(self.configurations, self._gates, own, prefix), own)
        if not len(self.configurations):
            raise InputError(
                f"{type(learner).__name__} has no built-in search space; give one, as in space={{C: (0.1, 10.0)}}"
            )


class _Ranges:
    """Adds one learner's parameters to a space. Its own values are the defaults, where they lie in range."""

    def __init__(self, space: ConfigurationSpace, gates: dict[str, tuple[str, Any]], learner: Any, prefix: str):
        self._space, self._gates, self._given, self._prefix = space, gates, learner.get_params(deep=False), prefix

    def number(self, name: str, low: float, high: float, *, log: bool = False, when: _When = None) -> None:
        """Whole numbers if `low` is an int."""
        given = self._given[name]
        default = min(max(given, low), high) if isinstance(given, int | float | np.number) else low
        kind: Any = Integer if isinstance(low, int) else Float
        self._add(kind(self._prefix + name, (low, high), log=log, default=type(low)(default)), when)

    def choice(self, name: str, *values: Any, weights: list[float] | None = None, when: _When = None) -> None:
        choices = list(values) if self._given[name] in values else [*values, self._given[name]]
        self._add(Categorical(self._prefix + name, choices, default=self._given[name], weights=weights), when)

    def switches(self, *names: str, when: _When = None) -> None:
        for name in names:
            self.choice(name, False, True, when=when)

    def gated(self, name: str, low: float, high: float, *, closed: Any, log: bool = False) -> None:
        gate = f"search {name}"
        self._gates[self._prefix + gate] = (self._prefix + name, closed)
        self._add(Categorical(self._prefix + gate, [False, True], default=self._given[name] != closed), None)
        self.number(name, low, high, log=log, when=(gate, [True]))

    def _add(self, parameter: Any, when: _When) -> None:
        self._space.add(parameter)
        if when is not None:
            self._space.add(InCondition(parameter, self._space[self._prefix + when[0]], list(when[1])))


def _add_learner(add: _Ranges, learner: Learner) -> None:
    match member_names([learner])[0]:
        case "mlp":
            add.number("learning_rate", 0.1, 1.0)
            add.number("momentum", 0.1, 1.0)
            add.choice("hidden", "a", "i", "o", "t")
            add.switches("binarise", "restart", "decay")
        case "j48":
            add.number("min_leaf", 1, 64, log=True)
            # Auto-WEKA reaches an unpruned tree through three two-way choices.
            add.choice("prune", True, False, weights=[7, 1])
            add.number("confidence", 0.001, 0.999, when=("prune", [True]))
            add.switches("subtree_raising", when=("prune", [True]))
            add.switches("collapse", "binary_splits", "mdl_correction", "laplace")
        case "knn":
            add.number("k", 1, 64, log=True)
            add.switches("select_k")
            add.choice("weighting", "uniform", "inverse", "similarity")
        case "naive_bayes":
            add.choice("numeric", "normal", "kernel", "discretised")
        case "random_forest":
            add.number("trees", 2, 256, log=True)
            add.gated("features", 1, 32, closed=None, log=True)
            add.gated("max_depth", 1, 20, closed=None)
        case "ripper":
            add.number("min_weight", 1.0, 5.0)
            add.number("optimisations", 1, 5)
            add.switches("check_error_rate", "prune")
        case "oner":
            add.number("min_bucket", 1, 32, log=True)
        case "logistic":
            add.number("ridge", 1e-12, 10.0, log=True)
        case "smo":
            add.number("C", 0.5, 1.5)
            add.choice("scaling", "normalise", "standardise", "none")
            add.switches("calibrate")
            add.choice("kernel", "normalised_polynomial", "polynomial", "puk", "rbf")
            polynomial = ("kernel", ["normalised_polynomial", "polynomial"])
            add.number("exponent", 0.2, 5.0, when=polynomial)
            add.switches("lower_order", when=polynomial)
            add.number("sigma", 0.1, 10.0, when=("kernel", ["puk"]))
            add.number("omega", 0.1, 1.0, when=("kernel", ["puk"]))
            add.number("gamma", 0.0001, 1.0, log=True, when=("kernel", ["rbf"]))
        case "bagging":
            add.number("members", 2, 128, log=True)
            add.number("bag_percent", 10, 100)
        case "adaboost":
            add.number("rounds", 2, 128, log=True)
            add.gated("weight_percent", 50, 99, closed=100)
            add.switches("resample")
        case "lwl":
            add.choice("k", None, 10, 30, 60, 90, 120)
            add.choice("kernel", "linear", "epanechnikov", "tricube", "inverse", "gaussian", when=("k", [None]))
        case "xgboost":
            add.number("n_estimators", 10, 1000, log=True)
            add.number("learning_rate", 0.005, 0.5, log=True)
            add.number("max_depth", 2, 12)
            add.number("min_child_weight", 0.01, 64.0, log=True)
            add.number("subsample", 0.5, 1.0)
            add.number("colsample_bytree", 0.3, 1.0)
            add.number("reg_lambda", 0.001, 100.0, log=True)
        case "lightgbm":
            add.number("n_estimators", 10, 1000, log=True)
            add.number("learning_rate", 0.005, 0.5, log=True)
            add.number("num_leaves", 2, 256, log=True)
            add.number("min_child_samples", 1, 128, log=True)
            add.number("colsample_bytree", 0.3, 1.0)
            add.gated("reg_lambda", 0.001, 100.0, closed=0.0, log=True)
            add.switches("extra_trees")
        case "catboost":
            add.number("iterations", 10, 1000, log=True)
            add.gated("learning_rate", 0.005, 0.5, closed=None, log=True)
            add.number("depth", 2, 8)
            add.gated("l2_leaf_reg", 0.1, 30.0, closed=None, log=True)
            add.number("random_strength", 0.0, 10.0)
        case _:
            for name, option in learner.options.items():
                if isinstance(option, Switch):
                    add.switches(name)
                elif option.sweep and name != "random_state":
                    add.choice(name, *dict.fromkeys(option.sweep))


def _legal(parameter: Any, value: Any, choices: Sequence[Any] | None) -> Any:
    """Return what the space holds for this value."""
    if choices is not None:
        if (place := _place_of(value, choices)) is not None:
            return (choices_of(parameter) or ())[place]
    elif isinstance(parameter, FloatHyperparameter | IntegerHyperparameter):
        kind = float if isinstance(parameter, FloatHyperparameter) else int
        if _is_number(value) and parameter.lower <= value <= parameter.upper and kind(value) == value:
            return kind(value)
    elif not isinstance(value, list | dict) and parameter.legal_value(value):
        return value
    raise InputError(f"{parameter.name}={value!r} lies outside the space that is searched")


def _given_space(estimator: Any, given: Any) -> tuple[ConfigurationSpace, dict[str, Sequence[Any]]]:
    """Return a user's space, and the values of each choice in it."""
    if not len(given):
        raise InputError("the space has no parameters")
    listed: dict[str, Sequence[Any]] = {}
    if isinstance(given, ConfigurationSpace):
        listed = {name: choices for name, each in given.items() if (choices := choices_of(each))}
        # A copy, since sampling advances a space's generator.
        space = deepcopy(given) if _is_json(list(listed.values())) else _with_named_choices(given)
    else:
        space, own = ConfigurationSpace(), _settings(estimator)
        for name, values in given.items():
            start = own[_path(estimator, name)]
            try:
                if isinstance(values, Hyperparameter):
                    space.add(deepcopy(values))
                elif isinstance(values, LogRange):
                    space.add(_range(name, (values.low, values.high), start, log=True))
                elif isinstance(values, tuple) and len(values) == 2 and all(map(_is_number, values)):
                    space.add(_range(name, values, start))
                else:
                    listed[name] = _distinct(values)
                    space.add(Categorical(name, range(len(listed[name])), default=_place_of(start, listed[name]) or 0))
            except (TypeError, ValueError) as error:
                raise InputError(f"the space cannot be used: {name}: {' '.join(str(error).split())}") from None
    return space, {name: choices for name, each in space.items() if (choices := choices_of(each))} | listed


def _is_json(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_json, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(_plain(value), str | int | float)


def _with_named_choices(space: ConfigurationSpace) -> ConfigurationSpace:
    """Return the space with a text for each choice that is an object, since SMAC takes only what JSON can hold."""
    names: dict[int, str] = {}

    def named(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: named(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(named, value))
        return value if _is_json(value) else names.setdefault(id(value), f"object {len(names)}")

    return ConfigurationSpace.from_serialized_dict(named(space.to_serialized_dict()))


def _range(name: str, ends: tuple[Any, Any], start: Any, log: bool = False) -> Hyperparameter:
    """Return a range, of whole numbers if both ends are. Its default is `start`, as near as it allows."""
    kind = int if all(isinstance(each, Integral) for each in ends) else float
    ranged: Any = Integer if kind is int else Float
    low, high = map(kind, ends)
    return ranged(name, (low, high), log=log, default=kind(min(max(start, low), high)) if _is_number(start) else None)


def _distinct(values: Any) -> list[Any]:
    """Return the choices that a sequence or a single value stands for."""
    if hasattr(values, "rvs"):
        raise ValueError("give a range (low, high), log(low, high) or a list of values, not a distribution")
    choices = values.tolist() if isinstance(values, np.ndarray) else values
    choices = list(choices) if isinstance(choices, list | tuple | range) else [values]
    if not choices:
        raise ValueError("there is no value to choose")
    return list({_identity(each): each for each in choices}.values())


def _position(configuration: Configuration, name: str) -> int:
    """Return which of a parameter's choices a configuration holds."""
    space = configuration.config_space
    is_constant = len(choices_of(space[name]) or ()) == 1
    return 0 if is_constant else round(configuration.get_array()[space.index_of[name]])


def _place_of(value: Any, choices: Sequence[Any]) -> int | None:
    """Return the position of this very value, or else of an equal number."""
    wanted = _identity(value)
    exact = (place for place, each in enumerate(choices) if _identity(each) == wanted)
    equal = (place for place, each in enumerate(choices) if isinstance(each, Real) and each == value)
    return next(chain(exact, equal if isinstance(value, Real) else ()), None)


def _takes_any_number(estimator: Any, parameter: str) -> bool:
    """Return whether a parameter is declared to be a real number, so that 1 and 1.0 mean the same to it."""
    if isinstance(estimator, Learner):
        return isinstance(estimator.options.get(parameter), Number)
    constraints = getattr(estimator, "_parameter_constraints", {}).get(parameter, ())
    kinds = {getattr(each, "type", each) for each in constraints if hasattr(each, "type") or isinstance(each, type)}
    return Real in kinds and Integral not in kinds


def _is_same(one: Any, other: Any) -> bool:
    return _identity(one) == _identity(other)


def _identity(value: Any) -> tuple[type, str]:
    return type(_plain(value)), digest_of(value)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _settings(estimator: Any) -> dict[str, Any]:
    """Return what `set_params` takes. CatBoost's `get_params` leaves out whatever is at its default."""
    found = estimator.get_params()
    parts = {"": estimator} | {f"{path}__": part for path, part in found.items() if hasattr(part, "get_params")}
    return {prefix + name: None for prefix, part in parts.items() for name in defaults_of(part.__class__)} | found


def _path(estimator: Any, name: str) -> str:
    """Return `name` as `set_params` takes it: a name that a filter lacks is meant for the learner inside."""
    known = _settings(estimator)
    if name in known:
        return name
    if isinstance(estimator, _HOLDERS):
        return f"estimator__{_path(estimator.estimator, name)}"
    raise unknown("parameter", name, known, f"in the space for {type(estimator).__name__}")
