"""Programs and testers for the tests of findings."""

from autoscan import OpConfig, OpTester, ProgramConfig, TensorConfig


def op(op_type, out, attrs=None, **inputs):
    return OpConfig(op_type, {slot: [name] for slot, name in inputs.items()}, {"Out": [out]}, attrs or {})


def chain(*op_types, shape=(2, 3, 4)):
    ops = [OpConfig(op, {"X": [f"t{n}"]}, {"Out": [f"t{n + 1}"]}) for n, op in enumerate(op_types)]
    return ProgramConfig(ops, {}, {"t0": TensorConfig(shape)}, [f"t{len(ops)}"])


def listing(*programs, **members):
    """A tester of these programs, with `members` as its hooks and attributes."""
    return type("Listed", (OpTester,), {"examples": lambda self: programs, **members})()


def only_finding(report):
    assert not report.tester_errors
    (finding,) = report.findings.values()
    return finding
