"""The reference is free of the passes that a target is checked for."""

import pytest
from support import DATA
from support.in_worker import passes_of_the_reference

from autoscan.paddle.models.files import find_model


@pytest.mark.paddle3
def test_a_json_model_gets_only_the_passes_that_it_cannot_run_without(shared_session):
    assert shared_session.pool.call(passes_of_the_reference, find_model(DATA / "paddle3_model")) == {
        "delete_quant_dequant_linear_op_pass",
        "delete_weight_dequant_linear_op_pass",
        "replace_fetch_with_shadow_output_pass",
        "remove_shadow_feed_pass",
    }
