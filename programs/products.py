"""Matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence

from autoscan.program.sites import Site

from .recipe import FLOATS, Recipe
from .sketch import Sketch, Value

#: Integer products stay far from overflow, and float ones near the size of their inputs.
_SMALL = {"low": -2, "high": 2}


class _Product(Recipe):
    ranks: Sequence[int] = (2, 3, 4, 1, 5)

    def converts(self, op: Site, dynamic: bool) -> bool:
        """With dynamic shapes a pass renames matmul, matmul_v2 and mul to matrix_multiply, which the teller lists."""
        return dynamic


class Matmul(_Product):
    op_types: tuple[str, ...] = ("matmul",)

    def other_batch(self, g: Sketch, batch: Sequence[int]) -> list[int]:
        """The old op does not broadcast: the other operand has the same batch, or none."""
        return list(batch) if g.flag() else []

    def attrs(self, g: Sketch, flip_left: bool, flip_right: bool) -> dict[str, object]:
        return {"transpose_X": flip_left, "transpose_Y": flip_right, "alpha": g.choice([1.0, 1.0, 0.5, -2.0])}

    def flips(self, g: Sketch, rank: int) -> bool:
        return rank > 1 and g.integer(0, 2) == 2

    def apply(self, g: Sketch, x: Value) -> Value:
        is_left, is_vector, flip = not g.rarely(), g.integer(0, 7) == 7, self.flips(g, x.rank)
        is_vector = is_vector or (x.rank == 1 and g.at_corner(3))
        # Each operand is a batch, then the dimension that it keeps and the one that is summed, in either order.
        *kept, shared = x.shape[-2:] if is_left != flip else x.shape[-2:][::-1]
        batch, other_kept = ([], []) if is_vector else (self.other_batch(g, x.shape[:-2]), [_columns(g, x)])
        other_flip = self.flips(g, 1 if is_vector else 2)
        matrix = [shared, *other_kept] if is_left != other_flip else [*other_kept, shared]
        other = g.operand([*batch, *matrix], x.dtype, **_SMALL)
        shape = _broadcast(x.shape[:-2], batch) + (kept + other_kept if is_left else other_kept + kept)
        if is_left:
            return g.op(self.op_type, {"X": x, "Y": other}, self.attrs(g, flip, other_flip), shape)
        return g.op(self.op_type, {"X": other, "Y": x}, self.attrs(g, other_flip, flip), shape)


class MatmulV2(Matmul):
    op_types = ("matmul_v2",)
    dtypes = (*FLOATS, *FLOATS, "int32", "int64")

    def other_batch(self, g: Sketch, batch: Sequence[int]) -> list[int]:
        if 0 < len(batch) < 3 and g.at_corner():  # Each operand broadcasts.
            return [g.dim(2, 3), *g.fixed([1] * len(batch))]
        if not g.flag():
            return []
        sizes = g.shape(g.rarely(), 3)
        for size in batch:
            if not g.rarely():
                sizes.append(size)
            elif size == 1:
                g.pin(size)
                sizes.append(g.dim(1, 3))
            else:
                sizes += g.fixed([1])
        return sizes[g.rarely() :]

    def attrs(self, g: Sketch, flip_left: bool, flip_right: bool) -> dict[str, object]:
        return {"trans_x": flip_left, "trans_y": flip_right}

    def flips(self, g: Sketch, rank: int) -> bool:
        """It accepts a transposed vector, and ignores the flag."""
        return g.integer(0, 2) == 2 or (rank == 1 and g.at_corner(2))


class Mul(_Product):
    op_types = ("mul",)
    ranks = (2, 3, 4, 5)

    def apply(self, g: Sketch, x: Value) -> Value:
        split = x.rank - g.integer(1, x.rank - 1)
        summed = x.shape[split:]
        if len(summed) > 1 and not g.rarely():
            g.pin(*summed)
            summed = tuple(g.fixed([math.prod(summed)]))
        columns = [g.dim(1, 5, max(math.prod(summed), math.prod(x.shape[:split]))), *g.shape(g.rarely(), 5)]
        y = g.parameter([*summed, *columns], x.dtype, low=-1, high=1)
        attrs = {"x_num_col_dims": split, "y_num_col_dims": len(summed)}
        return g.op("mul", {"X": x, "Y": y}, attrs, [*x.shape[:split], *columns])


class Bmm(_Product):
    op_types = ("bmm",)
    ranks = (3,)

    def apply(self, g: Sketch, x: Value) -> Value:
        (batch, rows, shared), columns = x.shape, _columns(g, x)
        y = g.operand([batch, shared, columns], x.dtype, **_SMALL)
        return g.op("bmm", {"X": x, "Y": y}, {}, [batch, rows, columns])


class Einsum(Recipe):
    op_types = ("einsum",)
    ranks = (2, 3, 1, 4)

    def apply(self, g: Sketch, x: Value) -> Value:
        sizes, operands = dict(zip("abcd", x.shape)), [x]
        own = "".join(sizes)
        if x.rank > 1 and x.shape[-1] == x.shape[-2] and g.flag():  # A repeated label takes the diagonal.
            g.pin(*x.shape[-2:])
            del sizes[own[-1]]
            own = own[:-1] + own[-2]
        # An ellipsis stands for the first dimension, in the output too. Paddle 3's op refuses it.
        dots = "a" if own.count("a") == 1 and x.rank > 1 and not self.is_paddle3 and g.rarely() else ""
        terms, free = [own], [label for label in sizes if label != dots]
        if not g.rarely():
            fresh = dict(zip("yz", g.shape(g.integer(0, 2), 4)))
            labels = [*g.some(free, 0 if fresh else 1), *fresh]
            terms.append(dots + "".join(g.some(labels, len(labels))))
            sizes, free = sizes | fresh, [*free, *fresh]
            operands.append(g.operand([sizes[label] for label in terms[1]], x.dtype, **_SMALL))
        kept = dots + "".join(g.some(free, 0 if g.rarely() else 1, 4))
        equation = f"{','.join(terms)}->{kept}"
        out = g.result([sizes[label] for label in kept], x.dtype)
        spares = {slot: [g.result([], x.dtype) for _ in operands] for slot in ("InnerCache", "XShape")}
        attrs = {"equation": equation.replace(dots, "...") if dots else equation}
        g.op_with("einsum", {"Operands": operands}, attrs, {"Out": out, **spares})
        return out

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and self.trt(">=8.2") and "..." not in op.attr("equation")


def _columns(g: Sketch, x: Value) -> int:
    return g.dim(beside=x.size // min(x.shape[-2:]))


def _broadcast(first: Sequence[int], second: Sequence[int]) -> list[int]:
    shorter, longer = sorted((first, second), key=len)
    extra = len(longer) - len(shorter)
    return [*longer[:extra], *map(max, longer[extra:], shorter)]
