import re
from pathlib import Path

import pytest

from tests import code_blocks

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
SCRIPTS = [
    pytest.param(language, script, id=f"{page.name}-{language}")
    for page in PAGES
    for language, script in code_blocks.scripts(page).items()
]


@pytest.mark.parametrize(("language", "script"), SCRIPTS)
def test_the_code_blocks_run(language, script, server, tmp_path):
    code_blocks.run(language, script, server, tmp_path / "work")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
