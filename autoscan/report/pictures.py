"""The geometry and colours of the page's pictures."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

_WIDTH, _HEIGHT, _GAP, _STEP = 150, 40, 14, 68
_LONGEST_LABEL = 21


@dataclass
class Box:
    #: "feed", "weight", "op" or "fetch".
    role: str
    title: str
    detail: str
    row: int
    is_blamed: bool = False
    x: float = 0

    @property
    def y(self) -> int:
        return self.row * _STEP + 2


def graph_picture(graph: dict[str, Any], blamed: int | None) -> dict[str, Any]:
    """Boxes in rows from the feeds down, and a curve for each tensor that passes between two."""
    boxes, edges = _boxes(graph, blamed)
    rows = defaultdict(list)
    for box in boxes:
        rows[box.row].append(box)
    widest = max(map(len, rows.values()), default=1)
    for row in rows.values():
        for column, box in enumerate(row):
            box.x = (column + (widest - len(row)) / 2) * (_WIDTH + _GAP) + _GAP
    has_detour = any(sink.row - source.row > 1 for source, sink in edges)
    return {
        "boxes": boxes,
        "curves": [_curve(source, sink) for source, sink in edges],
        "box": (_WIDTH, _HEIGHT),
        "size": (widest * (_WIDTH + _GAP) + _GAP + has_detour * _GAP * 2, max(rows, default=0) * _STEP + _HEIGHT + 4),
    }


def _boxes(graph: dict[str, Any], blamed: int | None) -> tuple[list[Box], list[tuple[Box, Box]]]:
    boxes, edges = [], []
    makers: dict[str, Box] = {}
    for op in graph["ops"]:
        row = 1 + max((makers[name].row for name in op["inputs"] if name in makers), default=0)
        box = Box("op", op["type"], op["place"] or "", row, op["index"] == blamed)
        for name in dict.fromkeys(op["inputs"]):
            for role in ("feed", "weight"):
                if name not in makers and name in graph[f"{role}s"]:
                    makers[name] = Box(role, name, graph[f"{role}s"][name], row - 1)
                    boxes.append(makers[name])
            edges += [(makers[name], box)] if name in makers else []
        boxes.append(box)
        makers |= dict.fromkeys(op["outputs"], box)
    for name in (name for name in graph["outputs"] if name in makers):
        boxes.append(Box("fetch", name, "fetch", makers[name].row + 1))
        edges.append((makers[name], boxes[-1]))
    return boxes, edges


def _curve(source: Box, sink: Box) -> str:
    x1, y1, x2, y2 = source.x + _WIDTH / 2, source.y + _HEIGHT, sink.x + _WIDTH / 2, sink.y
    # A straight line past a row would hide behind its boxes.
    bow = _WIDTH * 0.9 if sink.row - source.row > 1 else 0
    return f"M{x1:g},{y1} C{x1 + bow:g},{y1 + 16} {x2 + bow:g},{y2 - 16} {x2:g},{y2}"


def label(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def value_pictures(difference: dict[str, Any]) -> dict[str, list[list[dict[str, Any]]]]:
    """The cells of the expected and the actual values, coloured on one scale."""
    sides = {side: difference[side] for side in ("expected", "actual")}
    numbers = [abs(_number(text)) for rows in sides.values() for row in rows for text in row]
    scale = max(filter(math.isfinite, numbers), default=0) or 1

    def cell(text: str, is_wrong: bool) -> dict[str, Any]:
        number = _number(text)
        lightness = 98 - 30 * abs(number) / scale
        colour = f"hsl({35 if number > 0 else 210} 80% {lightness:.0f}%)" if math.isfinite(number) else "#ccc"
        return {"text": text, "short": f"{number:.4g}", "colour": colour, "is_wrong": is_wrong}

    return {
        side: [list(map(cell, row, wrong)) for row, wrong in zip(rows, difference["wrong"])]
        for side, rows in sides.items()
    }


def _number(text: str) -> float:
    return float({"True": "1", "False": "0"}.get(text, text))
