"""JSON as people edit it and save it on any system, with errors that name the place."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

LARGEST_FILE = 256 << 20
DEEPEST_NESTING = 64
_KINDS = {dict: "an object", list: "a list", str: "a string", bool: "true or false", int: "a whole number"}
_CUT_SHORT = " The file looks cut short."
T = TypeVar("T")


class Wrong(Exception):
    """What is wrong with a file, and where. The caller adds the file's name."""


def read_json(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise Wrong(f"cannot read it: {error.strerror}.") from None
    if len(content) > LARGEST_FILE:
        raise Wrong(f"it is larger than {LARGEST_FILE >> 20} MiB. Put large tensors in .npy side files.")
    if not content.strip():
        raise Wrong("it is empty.")
    try:
        # Given bytes, json detects UTF-8, UTF-16 and UTF-32, with or without a byte-order mark.
        return json.loads(content, object_pairs_hook=_without_duplicates)
    except json.JSONDecodeError as error:
        raise Wrong(f"line {error.lineno}, column {error.colno}: not JSON ({error.msg}).{_hint(error)}") from None
    except UnicodeDecodeError as error:
        advice = _CUT_SHORT if error.end == len(error.object) else " Save the file as UTF-8."
        raise Wrong(f"byte {error.start}: not UTF-8 or UTF-16 text.{advice}") from None
    except RecursionError:
        raise Wrong(f"it is nested more than {DEEPEST_NESTING} levels deep.") from None
    except ValueError as error:
        raise Wrong(f"not JSON ({error}).") from None


def _hint(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip()
    if not rest or error.doc.count("{") > error.doc.count("}"):
        return _CUT_SHORT
    if before.endswith(",") and rest[0] in "]}":
        return " Remove the comma before that bracket."
    return f" Found {rest.splitlines()[0][:30]!r}." + " JSON has no comments." * (rest[0] in "/#")


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for key, value in pairs:
        if key in document:
            raise Wrong(f"the key {key!r} appears twice in one object. Keep one.")
        document[key] = value
    return document


class Node:
    """A JSON value that knows its place in the file."""

    def __init__(self, value: Any, place: str, depth: int = 0) -> None:
        self.value, self.place, self.depth = value, place, depth
        if depth > DEEPEST_NESTING:
            raise Wrong(f"it is nested more than {DEEPEST_NESTING} levels deep.")

    def wrong(self, cause: str) -> Wrong:
        return Wrong(f"{self.place or 'top level'}: {cause}.")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError, OverflowError) as error:
            raise self.wrong(str(error)) from None

    def of(self, kind: type[T]) -> T:
        value = self.value
        if kind is int and isinstance(value, float) and value.is_integer():
            value = int(value)
        if type(value) is not kind:
            raise self.wrong(f"expected {_KINDS[kind]}, found {self.shown()}")
        return value

    def shown(self) -> str:
        return (
            _KINDS[type(self.value)]
            if isinstance(self.value, (dict, list))
            else json.dumps(self.value, ensure_ascii=False)[:40]
        )

    def number(self) -> float:
        if type(self.value) not in (int, float) and self.value != "inf":
            raise self.wrong(f"expected a number, found {self.shown()}")
        with self.blamed():
            return float(self.value)

    def choice(self, choices: tuple[str, ...]) -> str:
        if self.of(str) not in choices:
            raise self.wrong(f"{self.shown()} is not one of {', '.join(choices)}")
        return self.value

    def __getitem__(self, key: str) -> Node:
        if key not in self.of(dict):
            raise self.wrong(f'the key "{key}" is missing')
        return Node(self.value[key], f"{self.place}.{key}".lstrip("."), self.depth + 1)

    def require_spelling(self, keys: Iterable[str], likeness: float = 0.66) -> None:
        """An unknown key may be a later release's, but one that looks like a missing key is a slip."""
        known = set(keys)
        for key in self.of(dict):
            near = key not in known and get_close_matches(key.lower(), known - set(self.value), 1, likeness)
            if near:
                raise self.wrong(f'unknown key {key[:40]!r}; it should probably be "{near[0]}"')

    def optional(self, key: str, read: Callable[[Node], T], default: Any = None) -> Any:
        return default if self.of(dict).get(key) is None else read(self[key])

    def each(self, read: Callable[[Node], T]) -> list[T]:
        return [read(Node(v, f"{self.place}[{i}]", self.depth + 1)) for i, v in enumerate(self.of(list))]

    def named(self, read: Callable[[Node], T]) -> dict[str, T]:
        return {key: read(self[key]) for key in self.of(dict)}

    def text(self) -> str:
        return self.of(str)

    def names(self) -> list[str]:
        return [self.value] if isinstance(self.value, str) else self.each(Node.text)

    def integers(self) -> list[int]:
        return self.each(lambda node: node.of(int))
