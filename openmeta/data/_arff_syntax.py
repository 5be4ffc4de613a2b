"""ARFF's words: how a line falls into values, and how a value is quoted."""

from __future__ import annotations

import re
from itertools import islice

_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_BARE = r"""[^\x00-\x20,{}%'"][^\x00-\x20,{}%]*+"""
# Commas and white space only separate tokens. A lone quote is one that never closes.
_TOKEN = re.compile(rf"""{_QUOTED}|{_BARE}|[{{}}'"]|%.*""")
_FIELD = re.compile(rf"[ \t]*+({_QUOTED}|{_BARE})[ \t]*")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3][0-7]{2}|[0-7]{1,2}|.)")
_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_NEEDS_QUOTES = re.compile(r"""[\x00-\x20\s,{}%'"\\]|^\??$""")
_ESCAPED = {code: f"\\{code:03o}" for code in range(32)} | str.maketrans(
    {"\\": "\\\\", "'": "\\'", '"': '\\"', "%": "\\%", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
)


class LineError(Exception):
    """What is wrong with a line, and at which of its tokens. Whoever knows the line's number reports it."""

    def __init__(self, problem: str, token: int) -> None:
        super().__init__(problem)
        self.token = token

    def column(self, line: str) -> int:
        match = next(islice(_TOKEN.finditer(line), self.token, None), None)
        return (match.start() if match else len(line)) + 1


def tokenise(line: str) -> list[str]:
    """A line's tokens, quotes kept and comment dropped."""
    tokens = _TOKEN.findall(line)
    if tokens and tokens[-1][0] == "%":
        tokens.pop()
    for mark in "'\"":
        if mark in line and mark in tokens:
            raise LineError("a quote is never closed", tokens.index(mark))
    return tokens


def lone_token(field: str) -> str | None:
    """The token in the text between two commas, if it is one value and nothing else."""
    match = _FIELD.fullmatch(field)
    return match[1] if match else None


def unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if "\\" not in token:
        return token[1:-1]
    # Java escapes a character beyond 16 bits as two halves, which UTF-16 joins.
    return _ESCAPE.sub(_unescape, token[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def quote(text: str) -> str:
    return f"'{text.translate(_ESCAPED)}'" if _NEEDS_QUOTES.search(text) else text


def shown(token: str) -> str:
    """A token as a message quotes it."""
    text = unquote(token)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) == 5 else _CONTROLS.get(code, code)
