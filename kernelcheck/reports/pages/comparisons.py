"""Devices side by side."""

from xml.etree.ElementTree import Element

from kernelcheck.reports.device_text import comparison_cell, device_label
from kernelcheck.reports.pages.frame import add, add_table, page
from kernelcheck.vocabulary.comparisons import Comparison

_TITLE = "Devices compared"


def comparison_page(comparison: Comparison) -> str:
    main = Element("main")
    add(main, "h1", _TITLE)
    consequences = add(main, "ul")
    for each in comparison.consequences:
        add(consequences, "li", each)
    add(main, "p", "The tightest is in bold. ? is unknown, and - is no such API.", "note")
    headers = ["API", "Limit", *map(device_label, comparison.devices)]
    body = add_table(main, headers, "limits", only="only those that differ")
    for limit in comparison.rows:
        row = add(body, "tr")
        row.attrib |= {"data-notable": ""} if limit.differs else {}
        add(row, "td", limit.api.label)
        add(row, "td", limit.label)
        for device in comparison.devices:
            value, css = limit.values.get(device.name), "tightest" * (device.name in limit.tightest)
            key = int(value) if isinstance(value, int) else -1
            add(row, "td", comparison_cell(limit, device.name), css, data_key=key)
    return page(_TITLE, main)
