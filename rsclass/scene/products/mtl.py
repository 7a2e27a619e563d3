"""Landsat's MTL metadata file, in text, XML or JSON format."""

import json
from typing import NamedTuple

from rsclass.scene.products.common import create_metadata_error, parse_number, parse_xml

_ROOT_GROUPS = ("LANDSAT_METADATA_FILE", "L1_METADATA_FILE")
_UTF8_BOM = b"\xef\xbb\xbf"


class MtlFile(NamedTuple):
    label: str
    groups: dict[str, dict[str, str]]

    @classmethod
    def from_bytes(cls, label: str, content: bytes) -> "MtlFile":
        content = content.removeprefix(_UTF8_BOM).strip(b"\0 \t\r\n")
        parse_groups = {b"<": _parse_xml_groups, b"{": _parse_json_groups}.get(
            content[:1], _parse_text_groups
        )
        return cls(label, parse_groups(label, content))

    def get_text(self, *keys: str, group_prefix: str = "") -> str | None:
        """Return the first value of any of `keys` in the groups that start with `group_prefix`.

        A Level-2 file repeats many keys, with the Level-1 values last.
        """
        for name, values in self.groups.items():
            for key in keys:
                if name.startswith(group_prefix) and key in values:
                    return values[key]
        return None

    def get_number(self, key: str, group_prefix: str = "", must_be_positive: bool = False) -> float:
        return parse_number(
            self.label, key, self.get_text(key, group_prefix=group_prefix), must_be_positive
        )


def _parse_text_groups(label: str, content: bytes) -> dict[str, dict[str, str]]:
    groups: dict[str, dict[str, str]] = {}
    group, is_complete = "", False
    for line in content.decode("latin-1").splitlines():
        key, _, value = (part.strip().strip('"') for part in line.partition("="))
        if key == "GROUP":
            group = value
        elif key == "END_GROUP":
            is_complete = value in _ROOT_GROUPS
        elif value:
            groups.setdefault(group, {})[key] = value
    if not is_complete:
        raise create_metadata_error(label, "it is truncated, or is not an MTL file")
    return groups


def _parse_xml_groups(label: str, content: bytes) -> dict[str, dict[str, str]]:
    root = parse_xml(label, content)
    if root.tag not in _ROOT_GROUPS:
        raise create_metadata_error(label, "it is not an MTL file")
    return {group.tag: {item.tag: (item.text or "").strip() for item in group} for group in root}


def _parse_json_groups(label: str, content: bytes) -> dict[str, dict[str, str]]:
    try:
        document = json.loads(content)
        groups = document.get(_ROOT_GROUPS[0]) or document[_ROOT_GROUPS[1]]
        return {
            name: {key: str(value) for key, value in group.items()}
            for name, group in groups.items()
        }
    except (ValueError, KeyError, AttributeError, RecursionError):
        raise create_metadata_error(label, "it is truncated, or is not an MTL file") from None
