"""Assemble the page from its template, styles and scripts."""

import base64
import hashlib
import html
import json
import re
from collections.abc import Mapping
from importlib.resources import files
from string import Template
from typing import Any

from rsclass.maps.summary import Caption
from rsclass.util.text import sanitise_text

# These are joined into one module, so each may use the names that earlier ones define.
_SCRIPT_NAMES = (
    *("rules", "state", "legend", "export", "map", "query", "navigation"),
    *("axes", "charts", "change", "main"),
)
_DATA_ELEMENT = re.compile(r'<script id="data" type="application/json">([^<]*)</script>')


def escape_text(text: str) -> str:
    return html.escape(sanitise_text(text))


def render_page(
    caption: Caption, method: Mapping[str, str], data: Mapping[str, Any], sections: str = ""
) -> bytes:
    """Return the HTML file. `sections` is markup; every other text is escaped."""
    script = "\n".join(_read_resource(f"{name}.js") for name in _SCRIPT_NAMES)
    page = Template(_read_resource("page.html")).substitute(
        title=escape_text(caption.title),
        subtitle=escape_text(caption.subtitle),
        notes="".join(f"<p>{escape_text(note)}</p>" for note in caption.footnotes if note),
        sections=sections,
        provenance="".join(
            f"<dt>{escape_text(label)}</dt><dd>{escape_text(text)}</dd>"
            for label, text in method.items()
            if text
        ),
        style=_read_resource("page.css"),
        # A name may contain "</script>".
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode()


def parse_page_data(page: str) -> Any:
    """Return the `data` of `render_page`. Raise LookupError or ValueError for any other page."""
    return json.loads(_DATA_ELEMENT.findall(page)[0])


def _read_resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
