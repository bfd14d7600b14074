"""What the pages share. They are built as trees, so that text cannot become markup."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files
from xml.etree.ElementTree import Element, SubElement, tostring

from kernelcheck.reports.terminal import printable


def add(parent: Element, tag: str, text: str = "", css: str = "", **attributes: object) -> Element:
    """`data_key=1` is `data-key="1"`."""
    named = {name.replace("_", "-"): printable(str(value)) for name, value in attributes.items()}
    element = SubElement(parent, tag, named | ({"class": css} if css else {}))
    element.text = text if tag == "pre" else printable(text)
    return element


def add_table(parent: Element, headers: Iterable[str], name: str = "", only: str = "") -> Element:
    """Gives its body. With a name it sorts and filters. `only` labels its `data-notable` rows."""
    if name:
        controls = add(parent, "p", css="controls", data_table=name)
        add(controls, "input", type="search", placeholder="Filter", aria_label="Filter")
        if only:
            add(add(controls, "label"), "input", type="checkbox").tail = f" {only}"
        add(controls, "output")
    table = add(add(parent, "div", css="scrolls"), "table")
    table.attrib |= {"id": name} if name else {}
    row = add(add(table, "thead"), "tr")
    for header in headers:
        cell = add(row, "th", "" if name else header, scope="col")
        if name:
            add(cell, "button", header, type="button")
    return add(table, "tbody")


def page(title: str, main: Element) -> str:
    style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    root = Element("html", lang="en")
    head, body = add(root, "head"), add(root, "body")
    add(head, "meta", charset="utf-8")
    add(head, "meta", http_equiv="Content-Security-Policy", content=policy)
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "title", title)
    add(head, "style").text = style
    body.append(main)
    add(body, "script").text = script
    return f"<!DOCTYPE html>\n{tostring(root, 'us-ascii', method='html').decode()}\n"
