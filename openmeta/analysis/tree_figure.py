"""A binary decision tree, drawn from left to right.

Every node has a line of its own, a test between its two branches. So no labels collide, however long they are,
and a deep tree grows by an indent per level, not by a label's width.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Patch
from matplotlib.textpath import text_to_path

from openmeta.analysis.style import GREY, INK, PALE, shortened

if TYPE_CHECKING:
    from openmeta.learners._tree import Node

# All in inches, which are the units of the axes too.
_LINE, _HEADER, _MARGIN, _BAR, _LEAST_WIDTH = 0.27, 0.8, 0.2, 1.6, 6.5
_STEM, _BRANCH = 0.12, 0.34  # from a test's left edge to its lines, and a branch's length apart from its text
_FONT_SIZE = 9


def draw_tree(
    figure: Figure, nodes: Sequence[Node], classes: Sequence[str], colours: Sequence[str], title: str
) -> None:
    """Draw `nodes`, given in pre-order. Beside each leaf, a bar shows the classes of the datasets that reach it."""
    labels = {node.index: _label(node, classes) for node in nodes}
    left: dict[int, float] = {}
    for node in nodes:
        left[node.index] = _MARGIN if node.parent is None else left[node.parent] + _width(_condition(node)) + _BRANCH
    right = {index: left[index] + _width(label) + 0.15 for index, label in labels.items()}
    width = max(max(right.values()) + _BAR + 2 * _MARGIN, _width(title) * 1.25 + 2 * _MARGIN, _LEAST_WIDTH)
    line = {node.index: _HEADER + (place + 0.5) * _LINE for place, node in enumerate(_top_to_bottom(nodes))}
    present = [position for position, weight in enumerate(nodes[0].class_weights) if weight]
    height = _HEADER + len(nodes) * _LINE + 0.35 + 0.2 * ((len(present) + 1) // 2)

    figure.set_layout_engine("none")
    figure.set_size_inches(width, height)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    axes.text(_MARGIN - 0.05, 0.15, title, size=11, va="top")
    axes.text(
        _MARGIN - 0.05, 0.38, "Start at the left. A condition is about the box that its line leaves.", size=8, va="top"
    )
    bars = width - _MARGIN - _BAR
    axes.text(bars, _HEADER, "datasets at the leaf", size=8, va="bottom")
    heaviest = max(sum(node.class_weights) for node in nodes if node.attribute is None)
    for node in nodes:
        x, y = left[node.index], line[node.index]
        if node.parent is not None:
            stem = left[node.parent] + _STEM
            axes.plot([stem, stem, x], [line[node.parent], y, y], color=GREY, linewidth=1)
            gap = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            axes.text((stem + x) / 2 - 0.02, y, _condition(node), size=8, ha="center", va="center", bbox=gap)
        box = {"boxstyle": "round,pad=0.3", "facecolor": "white", "edgecolor": INK, "linewidth": 0.8}
        if node.parent is None:
            box["linewidth"] = 1.8
        if node.attribute is None:
            box |= {"facecolor": _tint(colours[node.predicted]), "edgecolor": colours[node.predicted]}
            axes.plot([right[node.index], bars], [y, y], color=PALE, linewidth=0.8, linestyle=":")
            _draw_bar(axes, bars, y, [weight / heaviest * _BAR for weight in node.class_weights], colours)
        axes.text(x, y, labels[node.index], size=_FONT_SIZE, va="center", bbox=box)
    handles = [Patch(color=colours[position]) for position in present]
    axes.legend(handles, [classes[position] for position in present], loc="lower left", ncols=2)


def _top_to_bottom(nodes: Sequence[Node]) -> list[Node]:
    """In pre-order, a test is due as soon as a second branch of it starts."""
    by_index = {node.index: node for node in nodes}
    ordered, started = [], set()
    for node in nodes:
        if node.parent is not None:
            if node.parent in started:
                ordered.append(by_index[node.parent])
            started.add(node.parent)
        if node.attribute is None:
            ordered.append(node)
    return ordered


def _label(node: Node, classes: Sequence[str]) -> str:
    if node.attribute is not None:
        return shortened(node.attribute)
    right, total = (f"{round(weight, 1):g}" for weight in (node.class_weights[node.predicted], sum(node.class_weights)))
    return f"{classes[node.predicted]} ({right} of {total})"


def _condition(node: Node) -> str:
    if node.parent is None:
        return ""
    sign, threshold = node.condition.split()
    value = float(threshold)
    return f"{sign.replace('<=', '≤')} {value:{'.0f' if 1e4 <= abs(value) < 1e7 else '.4g'}}"


def _draw_bar(axes: Axes, x: float, y: float, lengths: Sequence[float], colours: Sequence[str]) -> None:
    for length, colour in zip(lengths, colours, strict=True):
        if length:
            axes.barh(y, length, height=0.6 * _LINE, left=x, color=colour)
            x += length


def _tint(colour: str) -> tuple[float, ...]:
    """Opaque, so that no line shows through."""
    return tuple(0.75 + 0.25 * channel for channel in to_rgba(colour))


def _width(text: str) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=_FONT_SIZE), ismath=False)[0] / 72
