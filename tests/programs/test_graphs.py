"""The graph generator: what it draws, and what Paddle makes of that."""

import numpy as np
import pytest
from support.drawing import drawn

from autoscan import catalogue
from autoscan.paddle.reference import run_plainly
from autoscan.workers.worker import WorkerLost


@pytest.fixture(scope="module")
def programs(shared_session):
    return drawn(
        catalogue.testers()["graphs"].with_versions(shared_session.machine.versions).sample_program_config, 150
    )


def test_graphs_have_several_ops_branches_and_fetched_intermediates(programs):
    def reads(program):
        made = {name for op in program.ops for name in op.output_names} - program.weights.keys()
        return [name for op in program.ops for name in set(op.input_names) if name in made]

    sizes = np.array([len(program.ops) for program in programs])
    assert ((sizes >= 2) & (sizes <= 12)).mean() > 0.8
    assert sum(len(reads(program)) > len(set(reads(program))) for program in programs) > 15
    assert sum(bool(set(reads(program)) & set(program.outputs)) for program in programs) > 15
    assert len({op_type for program in programs for op_type in program.op_types}) > 70


def test_paddle_runs_nearly_all_of_them_and_every_op_stays_in_its_domain(programs, shared_session):
    ran = []
    for program in programs:
        try:
            ran += filter(None, shared_session.pool.call(run_plainly, [program]))
        except WorkerLost:  # Plain Paddle has crashes of its own, which a scan reports.
            continue
    assert len(ran) >= 0.95 * len(programs)
    assert all(np.isfinite(out).all() for outputs in ran for out in outputs.values())


def test_the_report_counts_the_passes_that_changed_a_program(run_tester):
    report = run_tester(catalogue.testers()["graphs"], "passes", max_examples=60, variant=("static",), shrink_time=0)
    passes = report.scans[0].passes
    assert passes["gpu_cpu_map_matmul_v2_to_mul_pass"] > 0 and sum(map(bool, passes.values())) >= 4
    assert passes.get("attention_lstm_fuse_pass") == 0
