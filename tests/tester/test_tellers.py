import pytest

from autoscan import OpTester, SkipReasons, TensorConfig, Variant, Versions, skip_when
from autoscan import strategies as gen
from autoscan.targets import Machine

PROGRAM = gen.single_op("relu", {"X": TensorConfig([2, 2])})


def skips(versions, target="tensorrt", reason=SkipReasons.TRT_NOT_SUPPORT, **ranges):
    class Tester(OpTester):
        @skip_when(reason, "a note", **ranges)
        def always(self, program, variant):
            return True

    return Tester().with_versions(versions).skipped_by(PROGRAM, Variant(), target) is not None


@pytest.mark.parametrize(
    ("version", "wanted", "holds"),
    [("8.5.3", "<8.6", True), ("8.5.3", ">=8.5.8", False), ("10.0.1", "<8.6", False), ("7.1.3", ">=7.1.3,<8", True)],
)
def test_ranges_compare_versions_and_not_digits(version, wanted, holds):
    assert skips(Versions(trt=version), trt=wanted) == holds


def test_a_rule_can_depend_on_the_compiled_or_the_loaded_version():
    versions = Versions("2.6.2", trt="8.5.3", trt_loaded="8.6.1")
    assert not skips(versions, trt=">=8.6") and skips(versions, trt_loaded=">=8.6")
    assert skips(versions, trt="<8.6", paddle="<3") and not skips(versions, trt="<8.6", paddle=">=3")


def test_a_range_on_tensorrt_never_holds_without_one():
    assert not skips(Versions("3.3.1"), trt="<7.0")


def test_a_reason_about_one_back_end_does_not_hide_another():
    assert not skips(Versions(), "onednn")
    assert skips(Versions(), "onednn", targets="onednn") and skips(Versions(), "onednn", SkipReasons.OTHER)


def test_a_wrong_rule_is_refused_where_it_is_written():
    with pytest.raises(ValueError, match="not a version range"):
        skip_when(SkipReasons.OTHER, "a note", trt="7.0")
    with pytest.raises(TypeError, match="SkipReasons"):
        skip_when("because", "a note")


def test_a_mismatch_between_the_two_tensorrts_is_put_into_words():
    assert Machine("2.6.2", trt_compiled="8.5.3", trt_loaded="8.5.3").trt_mismatch is None
    assert "8.5.3, but 8.6.1 is loaded" in Machine("2.6.2", trt_compiled="8.5.3", trt_loaded="8.6.1").trt_mismatch
