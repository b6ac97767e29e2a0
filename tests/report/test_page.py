import io
import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest
from support.findings import chain, listing

from autoscan import OpConfig, ProgramConfig, SkipReasons, TensorConfig, skip_when
from autoscan.report.console import make_console, print_summary
from autoscan.report.page import render_page
from autoscan.report.report import Report

HOSTILE = "<img src=x onerror=alert(1)></svg><script>alert(2)</script>{{ 7 * 7 }}[red]"
#: Runs in a frame's parent, since the page itself allows no script.
INSPECTOR = """<iframe src="page.html" width="700" height="900"></iframe><pre id="facts"></pre><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const inside = e => box(e).width > 0 && box(e).right <= box(e.closest("svg")).right + 1
    && box(e).bottom <= box(e.closest("svg")).bottom + 1;
  document.getElementById("facts").textContent = JSON.stringify({
    text: page.body.innerText,
    foreign: all("script, img, link, [src]").length,
    cells: all("#matrix td").map(cell => cell.className),
    dead_links: all("a").filter(link => !page.querySelector(link.getAttribute("href"))).length,
    ops: all(".graph .op").map(op => op.querySelector("text").textContent + (op.matches(".blamed") ? "!" : "")),
    wrong: all(".values .wrong text").map(text => text.textContent),
    clipped: all("svg rect").filter(rect => !inside(rect)).length,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  });
};
</script>"""


@pytest.fixture
def inspect_page(tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if browser is None:
        pytest.skip("needs Chromium or Chrome on PATH")

    def inspect(page):
        (tmp_path / "page.html").write_text(page, "utf-8")
        (tmp_path / "inspector.html").write_text(INSPECTOR)
        off = ["gpu", "quic", "background-networking", "component-update", "sync"]
        flags = ["--headless", "--no-first-run", "--allow-file-access-from-files", *(f"--disable-{o}" for o in off)]
        flags += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={tmp_path / 'profile'}"]
        command = [browser, *flags, "--dump-dom", (tmp_path / "inspector.html").as_uri()]
        dom = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
        return json.loads(unescape(re.search(r'<pre id="facts">(.*?)</pre>', dom, re.S)[1]))

    return inspect


def merged(*documents):
    """As under xdist, where only plain data arrives."""
    report = Report()
    for document in documents:
        report.merge(json.loads(json.dumps(document, allow_nan=False)))
    return report


def test_the_page_in_a_browser(run_tester, inspect_page):
    op = OpConfig("softplus", {"X": [HOSTILE]}, {"Out": ["out"]}, {"threshold": 1.0})
    wrong = ProgramConfig([op], {}, {HOSTILE: TensorConfig.of([[2.0, float("nan")], [0.0, -1.0]])}, ["out"])
    rule = skip_when(SkipReasons.TRT_NOT_IMPLEMENTED, f"note {HOSTILE}", targets=["onednn", "passes"])
    tester = listing(wrong, chain("tanh"), no_tanh=rule(lambda self, program, variant: program.op_types == ["tanh"]))
    document = run_tester(tester, "onednn", "passes", show_known=True, shrink_time=1e-9).to_dict()
    facts = inspect_page(render_page(merged(document, document)))
    assert f"note {HOSTILE}" in facts["text"] and f"feed {HOSTILE}" in facts["text"] and facts["foreign"] == 0
    assert "Met 4 times, under dynamic-fp32, static-fp32" in facts["text"]
    assert (facts["cells"], facts["ops"], facts["wrong"]) == (["failed", "passed"], ["softplus!"], ["2", "2.127"])
    assert (facts["dead_links"], facts["clipped"], facts["overflows"]) == (0, 0, False)


def test_the_page_draws_engines_and_the_tellers_reason(run_tester, needs_target):
    needs_target("tensorrt-plan")
    tester = listing(chain("relu", "lgamma"), expected_trt_nodes=lambda *_: (1, 2))
    page = render_page(run_tester(tester, "tensorrt-plan", variant=("static-fp32",)))
    assert re.findall(r'<g class="(op[^"]*)"[^>]*>\s*<title>([^<]*)', page) == [
        ("op engine", "relu engine 1"),
        ("op", "lgamma Paddle"),
    ]
    assert re.search(r"<span>Paddle</span> lgamma: \w", page)


def test_the_page_of_an_empty_scan_says_so():
    assert "no findings" in render_page(Report())


def test_the_summary_of_a_large_scan_fits_a_small_terminal(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "80")
    report = Report()
    for number in range(170):
        for target in ("tensorrt-plan", "onednn", "onnxruntime"):
            scan = report.scan_of(f"fused_embedding_eltwise_layernorm_{number}", target)
            scan.generated, scan.checks, scan.passed, scan.values_compared, scan.known = 1000, 4000, 3999, 3999, 1
            scan.failed = int(number == 7)
            scan.note("known", f"fault_{number}: {'a long note ' * 20}")
    text = io.StringIO()
    print_summary(make_console(text), report)
    lines = re.sub(r"\x1b\[[\d;]*m", "", text.getvalue()).splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 80
    assert ["all", "170", "onednn", "170,000", "680,000", "679,830", "0", "0", "1"] in map(str.split, lines)


@pytest.mark.paddle2
def test_xdist_gives_one_page_and_each_case_its_files(pytester):
    tester = """
        from autoscan import OpTester, TensorConfig, strategies as gen

        class TestRound(OpTester):
            def examples(self):
                return [gen.single_op("round", {"X": TensorConfig.of([0.5])})]
    """
    pytester.makepyfile(test_round=tester)
    options = ["--autoscan-target=onednn", "--autoscan-show-known", "--autoscan-html=scan.html", "-n1"]
    pytester.runpytest_subprocess(*options).assert_outcomes(failed=1)
    assert "test_round.py::TestRound on onednn" in (pytester.path / "scan.html").read_text("utf-8")
    (folder,) = (case.parent for case in pytester.path.glob("autoscan-findings/*/case.json"))
    assert {"repro.py", "report.md"} <= {path.name for path in folder.iterdir()}
