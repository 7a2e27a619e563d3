"""Format, sanitise and normalise text."""

import re
import unicodedata

# Control characters, and code points that XML or UTF-8 cannot encode.
_INVALID_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def format_count(count: int, singular: str, plural: str) -> str:
    """Format `count` with thousands separators and the matching noun, as "1,200 pixels"."""
    return f"{count:,} {singular if count == 1 else plural}"


def sanitise_text(text: str) -> str:
    """Return `text` as one line in NFC with single spaces, valid in every output format."""
    return " ".join(_INVALID_CHARACTERS.sub(" ", unicodedata.normalize("NFC", text)).split())


def normalise_name(name: str) -> str:
    """Return a comparison key that is equal for "Built-up", "built up." and "BUILT_UP"."""
    normalised = unicodedata.normalize("NFKC", name).strip()
    # A separator between two digits is significant: "1-11" is not "11-1".
    parts = re.split(r"(?<=\d)[\s_-]+(?=\d)", normalised)
    return "-".join(re.sub(r"(?<=\w)([\s_-]+|[.,;]$)", "", part) for part in parts).casefold()
