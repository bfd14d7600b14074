"""The index of the page on rules. `python -m tests.docs.rule_index` writes it into that page."""

import re
from pathlib import Path

from kernelcheck.rules.specs import rule_specs

PAGE = Path(__file__).parents[2] / "docs/reference/rules.md"


def with_index(page):
    titles = re.findall(r"(?m)^## (.*)", page)
    anchors = {name: title.replace(", ", "-") for title in titles for name in title.split(", ")}
    rows = [f"| [`{r}`](#{anchors[r]}) | {spec.summary} |" for r, spec in rule_specs().items()]
    table = "\n".join(["| Rule | Means |", "| --- | --- |", *rows])
    return re.sub(r"(?s)(<!-- index -->).*(<!-- end -->)", rf"\1\n\n{table}\n\n\2", page)


if __name__ == "__main__":
    PAGE.write_text(with_index(PAGE.read_text("utf-8")), "utf-8")
