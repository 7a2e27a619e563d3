"""Reuse GeoTIFF headers, because GDAL takes as long to write one as a small tile takes to label.

The maps of a batch typically differ only in their origin, name and date, which can be patched.
"""

import io
import os
import re
import struct
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import NamedTuple

from rsclass.geo.grid import Grid
from rsclass.io.tiff.directory import read_first_directory

_PIXEL_SCALE_TAG, _TIE_POINT_TAG = 33550, 33922
_TIE_POINT_ORIGIN_OFFSET = 24  # the map coordinates follow three float64 pixel coordinates
_PATCHABLE_TAGS = ("RSCLASS_SCENE", "RSCLASS_DATE")
_UNESCAPED_TEXT = re.compile(r"[\w.+-]+", re.ASCII)
_MAX_TEMPLATE_COUNT, _MAX_TEMPLATE_BYTES = 64, 1 << 16


class _Template(NamedTuple):
    content: bytes
    scale_offset: int
    origin_offset: int
    tag_offsets: dict[str, int]


_templates: dict[Hashable, _Template] = {}


def write_cached_header(
    path: Path, grid: Grid, tags: Mapping[str, str], extra_key: Hashable, write: Callable[[], None]
) -> None:
    """Create the same bytes at `path` as `write` does, from a template if one matches.

    The output of `write` must depend only on `grid`, `tags` and `extra_key`.
    """
    transform = grid.transform
    is_north_up = transform and transform.b == transform.d == 0 and transform.e < 0 < transform.a
    if not (grid.crs and transform and is_north_up) or grid.rpcs:
        write()
        return
    patches = {
        name: tags[name]
        for name in _PATCHABLE_TAGS
        if _UNESCAPED_TEXT.fullmatch(tags.get(name, ""))
    }
    tags_key = tuple((name, len(text) if name in patches else text) for name, text in tags.items())
    key = grid.crs.wkt, grid.shape, tags_key, extra_key
    if template := _templates.get(key):
        content = bytearray(template.content)
        struct.pack_into("<2d", content, template.scale_offset, transform.a, -transform.e)
        struct.pack_into("<2d", content, template.origin_offset, transform.c, transform.f)
        for name, offset in template.tag_offsets.items():
            content[offset : offset + len(patches[name])] = patches[name].encode()
        path.write_bytes(content)
        return
    write()
    if template := _read_template(path, patches):
        if len(_templates) >= _MAX_TEMPLATE_COUNT:
            _templates.clear()
        _templates[key] = template


def _read_template(path: Path, patches: Mapping[str, str]) -> _Template | None:
    # GDAL writes an .aux.xml for a CRS that GeoTIFF cannot store, and a template would omit it.
    if os.path.exists(f"{path}.aux.xml") or path.stat().st_size > _MAX_TEMPLATE_BYTES:
        return None
    content = path.read_bytes()
    try:
        fields = read_first_directory(io.BytesIO(content))
        prefixes = {name: f'<Item name="{name}">'.encode() for name in patches}
        offsets = {name: content.index(prefix) + len(prefix) for name, prefix in prefixes.items()}
        origin_offset = fields[_TIE_POINT_TAG].position + _TIE_POINT_ORIGIN_OFFSET
        return _Template(content, fields[_PIXEL_SCALE_TAG].position, origin_offset, offsets)
    except (KeyError, ValueError, struct.error):
        return None
