import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_examples_on_writing_a_tester_pass(pytester):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "writing-testers.md").read_text(), re.S)
    pytester.makepyfile(**{f"test_example_{number}": block for number, block in enumerate(blocks)})
    result = pytester.runpytest_subprocess("--hypothesis-profile=ci", "--autoscan-max-examples=10")
    result.assert_outcomes(passed=sum(block.count("\nclass Test") for block in blocks))
    assert len(blocks) >= 3


def test_every_link_leads_somewhere():
    prose = {page: re.sub(r"```.*?```", "", page.read_text(), flags=re.S) for page in PAGES}
    links = [(page, link) for page, text in prose.items() for link in re.findall(r"\]\((?!https?:)([^)#]+)", text)]
    assert links and not [(page.name, link) for page, link in links if not (page.parent / link).exists()]


def test_the_page_of_known_faults_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "known_faults_page.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run python scripts/known_faults_page.py"


def test_the_commands_of_a_ci_job_run(tmp_path):
    """With few programs, and against this same Python."""
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "ci.md").read_text(), re.S))
    script = re.sub(r"(?m)^autoscan scan(?= --target)", "autoscan scan relu", script)
    script = re.sub(r"(?m)^autoscan scan .*", r"\g<0> --max-examples 2 --seed 1", script)
    script = re.sub(r"(?m)^pytest .*", r"\g<0> --autoscan-max-examples=2 --autoscan-seed=1", script)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"BASE": sys.executable, "PATH": path}
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    written = {"autoscan.xml", "baseline.json", "nightly.html", "nightly.xml", "upgrade.html"}
    assert written <= {path.name for path in tmp_path.iterdir()}
