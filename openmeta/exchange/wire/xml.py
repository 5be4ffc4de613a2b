"""XML in OpenML's namespace."""

import io
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from defusedxml import ElementTree as defused

from openmeta.errors import InputError

NAMESPACE = "http://openml.org/openml"
_PREFIX = f"{{{NAMESPACE}}}"
_ID = re.compile(r"[0-9]{1,18}")
_SPECIAL = re.compile('[&<>"\r\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]')
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;"}


class Malformed(InputError):
    """A message is not what its kind must be."""


class Written(str):
    """Elements that are XML already. As a mapping's `#`, they spare a long listing writing the same ones anew."""


def parse(body: bytes) -> Element:
    """The document, with OpenML's namespace taken off the tags. One that declares a DTD is refused."""
    body = body.strip(b" \t\r\n\0")
    try:
        # Entities can be declared only before the root, so the slow, guarded parser need go no further.
        with io.BytesIO(body) as source:  # Closed, or the unfinished parser would keep the body alive.
            next(defused.iterparse(source, events=("start",), forbid_dtd=True))
        root = ElementTree.fromstring(body)
    except (ElementTree.ParseError, defused.ParseError, ValueError, LookupError) as error:
        raise Malformed(f"not usable XML: {str(error)[:80]}") from None
    for element in root.iter():
        element.tag = _bare(element.tag)
    return root


@lru_cache(maxsize=512)
def _bare(tag: str) -> str:
    return tag.removeprefix(_PREFIX) if tag.startswith(_PREFIX) else f"foreign:{tag}"


def text(element: Element, path: str) -> str:
    """Empty if the element is absent."""
    return element.findtext(path, "").strip()


def texts(element: Element, path: str) -> list[str]:
    return [each.text.strip() for each in element.findall(path) if each.text and each.text.strip()]


def is_id(value: object) -> bool:
    return _ID.fullmatch(str(value)) is not None


def identifier(element: Element, path: str) -> int:
    value = element.findtext(path, "").strip()
    if not _ID.fullmatch(value):
        raise Malformed(f"{element.tag} has {value[:20]!r} where the number {path} belongs")
    return int(value)


def number(element: Element, path: str) -> float | None:
    """None for a value that is absent, empty or not finite."""
    try:
        value = float(element.findtext(path, ""))
    except ValueError:
        return None
    return value if abs(value) < float("inf") else None


def document(root: str, content: Mapping[str, Any]) -> bytes:
    """A mapping is an element, a list repeats one, and None leaves it out. `@x` is an attribute, `#` the text."""
    parts: list[str] = []
    _write(parts, root, {"@xmlns:oml": NAMESPACE, **content})
    return "".join(parts).encode()


def written(content: Mapping[str, Any]) -> Written:
    parts: list[str] = []
    _write(parts, "", content)
    return Written("".join(parts[2:-1]))


def _write(parts: list[str], name: str, content: Mapping[str, Any]) -> None:
    parts.append(f"<oml:{name}")
    opening = len(parts)
    parts.append(">")
    for key, value in content.items():
        if value is None:
            continue
        if key[0] == "@":
            parts[opening] = f' {key[1:]}="{_escaped(value)}"{parts[opening]}'
        elif key == "#":
            parts.append(_escaped(value))
        elif type(value) is int:
            parts.append(f"<oml:{key}>{value}</oml:{key}>")
        else:
            for each in value if type(value) is list else (value,):
                if type(each) is dict:
                    _write(parts, key, each)
                else:
                    parts.append(f"<oml:{key}>{_escaped(each)}</oml:{key}>")
    parts.append(f"</oml:{name}>\n")


def _escaped(value: object) -> str:
    if type(value) is str:
        return _SPECIAL.sub(_escape, value) if _SPECIAL.search(value) else value
    return str(value).lower() if type(value) is bool else str(value)


def _escape(match: re.Match[str]) -> str:
    return _ESCAPES.get(match[0], "?")
