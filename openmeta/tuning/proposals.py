"""Where configurations come from. Each source starts with the default and is sent the error of what it proposed."""

from collections.abc import Generator, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from ConfigSpace import Configuration, ConfigurationSpace, ForbiddenValueError
from ConfigSpace.hyperparameters import FloatHyperparameter, IntegerHyperparameter
from ConfigSpace.util import get_one_exchange_neighbourhood

from openmeta.errors import InputError
from openmeta.learners.identity import choices_of

Proposals = Generator[Configuration, float, None]
REPEATS = 2000  # Draws in a row that bring nothing new, after which a space counts as used up.
REFINING_STEPS = 10
_LARGEST_GRID = 100_000


def whole_space(space: ConfigurationSpace, limit: int) -> list[Configuration] | None:
    """Every configuration, if there are at most `limit`."""
    if any(parameter.size > limit for parameter in space.values()):
        return None
    settings = list(islice(_settings(space, None), limit + 1))
    return _legal(space, settings) if len(settings) <= limit else None


def grid(space: ConfigurationSpace, limit: int) -> list[Configuration]:
    """The finest grid with fewer than `limit` points, or else the one with three values per numeric range."""
    steps = 3
    while steps < limit and sum(1 for _ in islice(_settings(space, steps + 1), limit)) < limit:
        steps += 1
    settings = list(islice(_settings(space, steps), _LARGEST_GRID + 1))
    if len(settings) > _LARGEST_GRID:
        raise InputError(f"the grid has over {_LARGEST_GRID} points; use method=smac or method=random")
    return _legal(space, settings)


def listed(space: ConfigurationSpace, configurations: list[Configuration], seed: int) -> Proposals:
    """In a seeded order, so that a search cut short has not tried one corner only."""
    default = space.get_default_configuration()
    yield default
    for position in np.random.default_rng(seed).permutation(len(configurations)):
        if configurations[position] != default:
            yield configurations[position]


def at_random(space: ConfigurationSpace, seed: int) -> Proposals:
    space.seed(seed)
    configuration, seen, repeats = space.get_default_configuration(), set(), 0
    while repeats < REPEATS:
        if point(configuration) in seen:
            repeats += 1
        else:
            seen.add(point(configuration))
            repeats = 0
            yield configuration
        configuration = space.sample_configuration()


def opened_with(opening: Sequence[Configuration], rest: Proposals) -> Proposals:
    """For a source that does not learn from errors."""
    seen = set(map(point, opening))
    fresh = (configuration for configuration in rest if point(configuration) not in seen)
    for configuration in chain(opening, fresh):
        _ = yield configuration  # `yield from` would pass the error on to a chain, which takes none.


def near_the_best(tried: list[tuple[float, Configuration]], seed: int) -> Iterator[Configuration]:
    """New settings, each one parameter away from the best so far. The caller adds them to `tried` with their errors."""
    random = np.random.default_rng(seed)
    for _ in range(REFINING_STEPS):
        seen = {point(configuration) for _, configuration in tried}
        for _, centre in sorted(tried, key=lambda pair: pair[0]):
            neighbours = get_one_exchange_neighbourhood(centre, int(random.integers(2**31)))
            if fresh := [each for each in neighbours if point(each) not in seen]:
                yield fresh[random.integers(len(fresh))]
                break


def point(configuration: Configuration) -> bytes:
    """Equal for equal configurations, and much quicker to compare."""
    return np.fmax(configuration.get_array(), -1).round(12).tobytes()  # An inactive parameter is NaN.


def _settings(space: ConfigurationSpace, steps: int | None) -> Iterator[dict[str, Any]]:
    """Each combination of active parameters, with `steps` values per numeric range (None: all)."""
    names = list(space)  # Parents come before their children.
    values = {name: _values(space[name], steps) for name in names}

    def extend(setting: dict[str, Any], position: int) -> Iterator[dict[str, Any]]:
        if position == len(names):
            yield setting
        elif all(condition.satisfied_by_value(setting) for condition in space.parent_conditions_of[names[position]]):
            for value in values[names[position]]:
                yield from extend({**setting, names[position]: value}, position + 1)
        else:
            yield from extend(setting, position + 1)

    return extend({}, 0)


def _values(parameter: Any, steps: int | None) -> Sequence[Any]:
    if not isinstance(parameter, IntegerHyperparameter | FloatHyperparameter):
        return choices_of(parameter) or ()
    if steps is None or parameter.size <= steps:
        return range(int(parameter.lower), int(parameter.upper) + 1)
    return list(dict.fromkeys(parameter.to_value(np.linspace(0, 1, steps)).tolist()))


def _legal(space: ConfigurationSpace, settings: list[dict[str, Any]]) -> list[Configuration]:
    configurations = []
    for setting in settings:
        try:
            configurations.append(Configuration(space, values=setting))
        except ForbiddenValueError:
            continue
    return configurations
