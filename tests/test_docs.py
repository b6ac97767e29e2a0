import re
import runpy

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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
