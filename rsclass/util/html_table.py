"""Render text as an HTML table for notebooks."""

from collections.abc import Collection, Iterable, Sequence
from html import escape


def render_table(
    title: str,
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    footnote: str = "",
    left_aligned: Collection[int] = (),
) -> str:
    """Escape all text. `left_aligned` has column indices."""

    def render_row(tag: str, cells: Sequence[str]) -> str:
        styles = (' style="text-align:left"' * (i in left_aligned) for i in range(len(cells)))
        html = (f"<{tag}{style}>{escape(cell)}</{tag}>" for style, cell in zip(styles, cells))
        return f"<tr>{''.join(html)}</tr>"

    body = "".join(render_row("td", row) for row in rows)
    return (
        # The CSS classes stop MathJax from parsing dollar signs in a name as a formula.
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{escape(title)}</strong></p>'
        f"<table><thead>{render_row('th', header)}</thead><tbody>{body}</tbody></table>"
        f"<p><small>{escape(footnote)}</small></p></div>"
    )
