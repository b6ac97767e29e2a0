import numpy as np
import pytest

from autoscan import Tolerance
from autoscan.oracle.failure import error_signature
from autoscan.oracle.nodes import Partition, compare_nodes, compare_ops
from autoscan.oracle.values import compare_outputs, has_values

NAN, INF = np.nan, np.inf
LOOSE = Tolerance(atol=0.1, rtol=0.0)


def f32(values):
    return np.array(values, "float32")


@pytest.mark.parametrize(
    ("expected", "actual", "kind"),
    [
        (f32([1, 2]), f32([1.05, 2]), None),
        (f32([1, 2]), f32([1.2, 2]), "value"),
        (f32(1), f32([1]), "shape"),
        (f32([1]), np.array([1.0]), "dtype"),
        (f32([NAN, INF, 1]), f32([NAN, INF, 1]), None),
        (f32([NAN, 1]), f32([1, NAN]), "value"),
        (f32([INF]), f32([-INF]), "value"),
        (f32([1]), f32([INF]), "value"),
        (np.array([2**53]), np.array([2**53 + 1]), "value"),
        (np.array([True]), np.array([False]), "value"),
    ],
)
def test_what_counts_as_a_disagreement(expected, actual, kind):
    failure = compare_outputs({"out": expected}, {"out": actual}, LOOSE)
    assert (failure and failure.kind) == kind


def test_a_missing_or_an_extra_output_disagrees():
    one, two = {"a": f32([1])}, {"a": f32([1]), "b": f32([1])}
    assert compare_outputs(one, two, LOOSE).kind == compare_outputs(two, one, LOOSE).kind == "shape"


def test_the_worst_element_comes_first():
    message = compare_outputs({"o": f32([[0, 0], [0, 0]])}, {"o": f32([[1, 0], [9, 0]])}, LOOSE).message
    assert message.splitlines()[:2] == [
        "2 of 4 elements of o differ (atol 0.1, rtol 0)",
        "  at [1, 0]: got 9.0, expected 0.0",
    ]


def test_a_comparator_replaces_values_but_not_shapes():
    def same_set(expected, actual):
        return np.array_equal(np.sort(expected["o"]), np.sort(actual["o"]))

    assert compare_outputs({"o": f32([1, 2])}, {"o": f32([2, 1])}, LOOSE, same_set) is None
    assert compare_outputs({"o": f32([1, 2])}, {"o": f32([2, 2])}, LOOSE, same_set).kind == "value"
    assert compare_outputs({"o": f32([1])}, {"o": f32([[1]])}, LOOSE, lambda *_: True).kind == "shape"


def test_outputs_with_no_finite_element_hold_no_values():
    assert not has_values({"a": f32([NAN, INF]), "b": np.zeros(0, "int32")})
    assert has_values({"a": f32([NAN, 1])})


def test_a_wrong_count_names_the_op_that_stayed_and_why():
    partition = Partition([], ["feed", "gelu", "fetch"], [("gelu", "rank 1")])
    assert compare_nodes((0, 3), partition) is None
    assert "left to Paddle: gelu (rank 1)" in compare_nodes((1, 2), partition).message


def test_any_partition_must_still_account_for_every_op():
    given = ["feed", "relu", "exp", "fetch"]
    assert compare_nodes("any", Partition([["relu"]], ["feed", "exp", "fetch"], given=given)) is None
    assert "lost ['exp']" in compare_nodes("any", Partition([["relu"]], ["feed", "fetch"], given=given)).message


def test_op_lists_are_compared_in_order():
    assert compare_ops(["a", "b"], ["a", "b"]) is None and compare_ops(["a", "b"], ["b", "a"]).kind == "nodes"


def test_one_error_has_one_signature_whatever_its_sizes():
    assert error_signature("bad shape [2, 3] of x12") == error_signature("bad shape [7] of x4") != error_signature("no")
    assert error_signature("one (at paddle/a/b.cc:12)") != error_signature("one (at paddle/a/b.cc:40)")
