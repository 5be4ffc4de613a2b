"""The syntax of flow expressions, such as `bagging(knn(k=5), members=20)`. They are parsed, never evaluated."""

import json
import math
import re
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from openmeta.errors import InputError

MAX_DEPTH = 32
MAX_LENGTH = 100_000

_NAME = r"[A-Za-z_]\w*(?:[.-]\w+)*"
_TOKEN = re.compile(
    rf"""(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]inf\b)|(?P<name>{_NAME})"""
    r"""|(?P<text>"(?:[^"\\]|\\.)*"|'[^']*')|(?P<sign>[][(){},=:])""",
    re.ASCII,
)
_SPACE = re.compile(r"\s*")
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None, "nan": math.nan, "inf": math.inf}


class Word(str):
    """A name without quotes: a flow or a plain string, depending on where it stands."""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: tuple[Any, ...] = ()
    keywords: dict[str, Any] = field(default_factory=dict)


def parse(text: str) -> Call:
    flow = _tree(text)
    return flow if isinstance(flow, Call) else Call(str(flow))


def plain_spelling(text: str) -> tuple[str, bool]:
    """Return the expression without empty brackets, and whether it gives settings, as `knn(k=5)` and `knn()` do."""
    calls = []

    def plain(node: Any) -> Any:
        if isinstance(node, list | tuple):
            return type(node)(map(plain, node))
        if not isinstance(node, Call):
            return node
        calls.append(node)
        return replace(node, arguments=plain(node.arguments)) if node.arguments or node.keywords else Word(node.name)

    return render(plain(_tree(text))), any(call.keywords or not call.arguments for call in calls)


def _tree(text: str) -> Call | Word:
    if len(text) > MAX_LENGTH:
        raise InputError(f"a flow expression may have {MAX_LENGTH:,} characters at most, not {len(text):,}")
    parser = _Parser(text)
    flow = parser.value(0) if parser.kind == "name" else None
    if not isinstance(flow, Call | Word):
        parser.fail("the name of a flow")
    if parser.kind != "end":
        parser.fail("the end")
    return flow


def render(value: Any) -> str:
    """The text that `parse` reads back as `value`."""
    if isinstance(value, Call):
        parts = [*map(render, value.arguments), *(f"{name}={render(each)}" for name, each in value.keywords.items())]
        return f"{value.name}({', '.join(parts)})"
    if isinstance(value, list):
        return f"[{', '.join(map(render, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(render, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{render(key)}: {render(each)}' for key, each in value.items())}}}"
    if isinstance(value, Word):
        return str(value)
    if isinstance(value, str):
        is_plain = re.fullmatch(r"[A-Za-z_]\w*", value, re.ASCII) and value.lower() not in _CONSTANTS
        return value if is_plain else json.dumps(value)
    return str(value).lower()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.start, self.end, self.kind, self.word = text, 0, 0, "", ""
        self.advance()

    def advance(self) -> str:
        """Move to the next token, and return the one passed."""
        passed = self.word
        self.start = self._after_space(self.end)
        if self.start == len(self.text):
            self.kind, self.word = "end", ""
        elif token := _TOKEN.match(self.text, self.start):
            self.kind, self.word, self.end = str(token.lastgroup), token[0], token.end()
        else:
            self.kind, self.word = "unknown", self.text[self.start]
        return passed

    def fail(self, expected: str) -> NoReturn:
        found = "the end" if self.kind == "end" else repr(self.word[:20])
        shown = self.text if len(self.text) <= 120 else self.text[:117] + "..."
        raise InputError(
            f"cannot read the flow {shown!r}: expected {expected} at character {self.start + 1}, found {found}"
        )

    def accept(self, sign: str) -> bool:
        found = self.kind == "sign" and self.word == sign
        if found:
            self.advance()
        return found

    def value(self, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise InputError(f"a flow expression may nest {MAX_DEPTH} levels deep at most")
        if self.kind in ("number", "text"):
            return self._literal()
        if self.kind == "name":
            name = self.advance()
            return self._call(name, depth) if self.accept("(") else _CONSTANTS.get(name.lower(), Word(name))
        for opening, closing, kind in (("[", "]", list), ("(", ")", tuple)):
            if self.accept(opening):
                return kind(self.value(depth + 1) for _ in self._items(closing))
        if self.accept("{"):
            return dict(self._entry(depth + 1) for _ in self._items("}"))
        self.fail("a value")

    def _after_space(self, position: int) -> int:
        space = _SPACE.match(self.text, position)
        return space.end() if space else position

    def _literal(self) -> int | float | str:
        word = self.word
        value: int | float | str
        try:
            if self.kind == "number":
                value = int(word) if word.lstrip("+-").isdigit() else float(word)
            else:
                value = str(json.loads(word)) if word[0] == '"' else word[1:-1]
                value.encode()  # Half a surrogate pair could not be stored.
        except ValueError:
            self.fail("a number or a string")
        self.advance()
        return value

    def _items(self, closing: str) -> Any:
        """Yields once for each item that the caller is to read."""
        while not self.accept(closing):
            yield
            if not self.accept(",") and (self.kind, self.word) != ("sign", closing):
                self.fail(f"',' or {closing!r}")

    def _entry(self, depth: int) -> tuple[Any, Any]:
        if self.kind not in ("name", "number", "text"):
            self.fail("a key")
        key = self.advance() if self.kind == "name" else self._literal()
        if not self.accept(":"):
            self.fail("':'")
        return key, self.value(depth)

    def _call(self, name: str, depth: int) -> Call:
        arguments, keywords = [], {}
        for _ in self._items(")"):
            if self.kind == "name" and self.text.startswith("=", self._after_space(self.end)):
                if self.word in keywords:
                    self.fail("each parameter once")
                keyword = self.advance()
                self.advance()
                keywords[keyword] = self.value(depth + 1)
            elif keywords:
                self.fail("name=value")
            else:
                arguments.append(self.value(depth + 1))
        return Call(name, tuple(arguments), keywords)


def packages_in(expression: str) -> set[str]:
    """Return the packages that building an expression could import. It need not be well-formed."""
    return set(re.findall(r"(?<![\w.])[^\W\d]\w*(?=\.[^\W\d])", expression))
