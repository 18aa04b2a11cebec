"""Each page of the manual, followed as a reader would: its Python and its commands, in order, in an empty folder."""

import os
import re
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[3]
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def steps_of(page):
    """As Python. Commands that install or build something are left to the checks in `.ci`."""
    for language, block in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M):
        if language == "python":
            yield block
            continue
        for line in block.splitlines():
            if line.startswith("beadvox ") and not line.startswith("beadvox bench"):
                yield f"subprocess.run({line!r}, shell=True, check=True)"
            elif line == "cd beadvox-demo":
                yield "os.chdir('beadvox-demo')"


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
@pytest.mark.parametrize("page", [page for page in PAGES if any(steps_of(page))], ids=lambda page: page.stem)
def test_a_page_runs(python, page):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = "\n".join(["import os, subprocess", *steps_of(page)])
    run = python("-c", script, env={**os.environ, "MPLBACKEND": "agg", "PATH": path})
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", [*PAGES, REPOSITORY / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], anchor
