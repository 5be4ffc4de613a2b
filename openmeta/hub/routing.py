"""The table that finds a request's handler."""

from collections.abc import Callable

from openmeta.exchange.wire import xml
from openmeta.hub.call import Call, Plain
from openmeta.hub.errors import ApiError

_Handler = Callable[..., bytes | Plain]


class Routes:
    """In a pattern, `#` stands for an id, `?` for any one segment and a final `*` for the list of those left."""

    def __init__(self, *included: "Routes") -> None:
        self._routes: list[tuple[str, list[str], _Handler]] = [each for routes in included for each in routes._routes]

    def __call__(self, method: str, pattern: str) -> Callable[[_Handler], _Handler]:
        def add(handler: _Handler) -> _Handler:
            self._routes.append((method, pattern.split("/"), handler))
            return handler

        return add

    def answer(self, call: Call, method: str, segments: list[str]) -> bytes | Plain:
        for route_method, pattern, handler in self._routes:
            if route_method == method and (arguments := _match(pattern, segments)) is not None:
                return handler(call, *arguments)
        raise ApiError(100)


def _match(pattern: list[str], segments: list[str]) -> list[object] | None:
    rest: list[object] = []
    if pattern[-1] == "*":
        pattern = pattern[:-1]
        segments, rest = segments[: len(pattern)], [segments[len(pattern) :]]
    if len(pattern) != len(segments):
        return None
    arguments: list[object] = []
    for expected, segment in zip(pattern, segments, strict=True):
        if expected == "#" and xml.is_id(segment):
            arguments.append(int(segment))
        elif expected == "?":
            arguments.append(segment)
        elif expected != segment or expected == "#":
            return None
    return arguments + rest
