"""Measure, wrap and draw text in DejaVu Sans, with system fonts as a fallback for other glyphs."""

import functools
import itertools
import logging
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from PIL import ImageFont

from rsclass.viz.canvas import Canvas

log = logging.getLogger("rsclass")

_NONCHARACTER = "\U0010ffff"  # every font renders this as its missing-glyph box
_PROBE_SIZE = 17  # bitmap fonts, such as emoji fonts, lack this size and so are never selected
_STYLED_FONT_NAME = re.compile("(?i)bold|black|light|thin|italic|oblique|serif|mono|lastresort")


@dataclass(frozen=True)
class TextStyle:
    """Font size in pixels, weight and grey level."""

    size: int
    bold: bool = False
    grey: int = 17

    @property
    def line_height(self) -> int:
        return round(self.size * 1.3)

    def measure_width(self, text: str) -> float:
        return sum(font.getlength(run) for font, run in self._split_by_font(text))

    def draw_text(self, canvas: Canvas, x: float, y: float, text: str, anchor: float = 0) -> None:
        """Draw one line with its top at `y`. `anchor` aligns it on `x`: 0 left, 1 right."""
        if anchor:
            x -= anchor * self.measure_width(text)
        for font, run in self._split_by_font(text):
            canvas.drawing.text((round(x), round(y) + self.size), run, self.grey, font, anchor="ls")
            x += font.getlength(run)

    def wrap_text(self, text: str, width: float, max_lines: int) -> list[str]:
        """Split `text` into lines, between words if possible. Truncate it after `max_lines`."""
        lines: list[str] = []
        while text and len(lines) < max_lines:
            end = self._count_fitting_characters(text, width)
            if end < len(text):
                if len(lines) == max_lines - 1:
                    end = self._count_fitting_characters(text, width - self.size)
                    return [*lines, text[:end].rstrip() + "…"]
                complete_words = re.match(r".+[ _/-]", text[: end + 1])
                if complete_words and complete_words.end() > end // 2:
                    end = min(end, complete_words.end())
            lines.append(text[:end].rstrip())
            text = text[end:].lstrip()
        return lines or [""]

    def _count_fitting_characters(self, text: str, width: float) -> int:
        """Return the length of the prefix of `text` that fits in `width`, at least 1."""
        count = min(len(text), int(8 * width / self.size))
        while count > 1 and (prefix_width := self.measure_width(text[:count])) > width:
            count = max(1, min(count - 1, int(count * width / prefix_width) + 1))
        return count

    def _split_by_font(self, text: str) -> list[tuple[ImageFont.FreeTypeFont, str]]:
        """Split `text` into runs of characters that use the same font."""
        default_path = _find_default_font(self.bold)
        if text.isascii():
            return [(_load_font(default_path, self.size), text)]
        missing = frozenset(char for char in text if not _has_glyph(default_path, char))
        # Prefer one fallback font for all of them, so that a name has a consistent typeface.
        fallback_paths = {
            char: _find_system_font(missing) or _find_system_font(frozenset(char))
            for char in missing
        }
        runs = itertools.groupby(text, lambda char: fallback_paths.get(char) or default_path)
        return [(_load_font(path, self.size), "".join(run)) for path, run in runs]


def warn_missing_glyphs(figure_path: Path, text: str) -> None:
    """Log a warning if no installed font has a glyph for some character of `text`."""
    missing = sorted(
        char
        for char in set(text)
        if not char.isascii()
        and not _has_glyph(_find_default_font(), char)
        and not _find_system_font(frozenset(char))
    )
    if missing:
        log.warning(
            f"{figure_path.name} shows boxes for {' '.join(missing[:8])}, because no installed "
            "font has these glyphs. Install one that does, such as Noto Sans."
        )


@functools.cache
def _find_default_font(bold: bool = False) -> Path:
    """Locate matplotlib's DejaVu Sans without the import, which takes longer than the figure."""
    package = find_spec("matplotlib")
    assert package and package.origin
    file_name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return Path(package.origin).parent / "mpl-data/fonts/ttf" / file_name


@functools.lru_cache(64)
def _load_font(path: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(path), size)


@functools.lru_cache(1 << 14)
def _has_glyph(font_path: Path, char: str) -> bool:
    try:
        font = _load_font(font_path, _PROBE_SIZE)
        return bytes(font.getmask(char)) != bytes(font.getmask(_NONCHARACTER))
    except OSError:  # a corrupt file, or a bitmap font without _PROBE_SIZE
        return False


@functools.lru_cache(1024)
def _find_system_font(characters: frozenset[str]) -> Path | None:
    """Return the first system font that has glyphs for all `characters`."""
    paths = (path for path in _list_system_fonts() if all(_has_glyph(path, c) for c in characters))
    return next(paths, None)


@functools.cache
def _list_system_fonts() -> list[Path]:
    """List the installed fonts, regular sans-serif typefaces first."""
    from matplotlib import font_manager  # slow; needed only for glyphs that DejaVu Sans lacks

    paths = map(Path, font_manager.findSystemFonts())
    return sorted(paths, key=lambda path: (bool(_STYLED_FONT_NAME.search(path.name)), path))
