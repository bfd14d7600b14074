import os
import shutil

import pytest

BROWSER = os.environ.get("KERNELCHECK_TEST_BROWSER") or shutil.which("chromium")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not BROWSER, reason="no chromium on PATH, nor in KERNELCHECK_TEST_BROWSER"),
]


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        opened, trouble = browser.new_page(), []
        for event in ("dialog", "pageerror", "console"):
            opened.on(event, lambda what: trouble.append(str(what)))
        yield opened
        assert trouble == []


def test_the_matrix_sorts_and_filters(page, render, write):
    def names():
        return [
            t[:7]
            for t in page.locator("#kernels tbody tr:visible td:first-child").all_inner_texts()
        ]

    page.goto(write("report.html", render("html")).as_uri())
    assert names() == ["wide", "</td><s", "risky", "excused", "fine"]
    page.click("#kernels th:has-text('Kernel')")
    assert names()[1:] == ["excused", "fine", "risky", "wide"]
    page.click("#kernels th:has-text('gtx-1080')")
    assert names()[1:3] == ["wide", "excused"]
    page.check("[data-table=kernels] [type=checkbox]")
    assert "fine" not in names()
    page.fill("[data-table=kernels] [type=search]", "MY FAILS")
    assert names() == ["wide"]


def test_a_comparison_filters(page, run, write):
    text = run("devices", "compare", "gtx-1080", "a100", "--format", "html")[1]
    page.goto(write("devices.html", text).as_uri())
    every = page.locator("tbody tr:visible").count()
    page.check("[type=checkbox]")
    assert 0 < page.locator("tbody tr:visible").count() < every
