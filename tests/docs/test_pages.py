import re
from pathlib import Path

from tests.docs import rule_index

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


def test_every_link_in_the_docs_leads_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(
            r"\]\((?!https:)([^)#]*)#?([^)]*)\)",
            re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text("utf-8")),
        ):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                anchors = [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
                assert anchor in anchors, f"{page.name}: {name}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [p.name for p in PAGES[1:] if f"({p.relative_to(ROOT).as_posix()})" not in readme] == []


def test_every_rule_has_a_section_and_its_line_in_the_index():
    page = rule_index.PAGE.read_text("utf-8")
    assert page == rule_index.with_index(page)


def test_nothing_tells_users_to_install_the_strangers_package():
    strangers = re.compile(r"""install\s+(?:-\S+\s+)*["']?kernelcheck\b|(?<![-\w/])kernelcheck\[""")
    code = (p for name in ("kernelcheck", "examples") for p in (ROOT / name).rglob("*.*"))
    paths = [
        *PAGES,
        ROOT / "pyproject.toml",
        *(p for p in code if p.is_file() and p.suffix != ".pyc"),
    ]
    texts = {p: p.read_text("utf-8").replace("uninstall", "") for p in paths}
    assert [path for path, text in texts.items() if strangers.search(text)] == []
