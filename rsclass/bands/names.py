"""The vocabulary of layer names: spectral roles, quality layers and derived layers."""

import re
from collections.abc import Iterator
from functools import lru_cache

from rsclass.bands.band import AUXILIARY_ROLES, ROLE_WAVELENGTHS

_ROLE_SYNONYMS = {
    "coastal": "coastalaerosol coastalblue ultrablue deepblue aerosol",
    "rededge1": "rededge rededge071 re1",
    "rededge2": "rededge075 re2",
    "rededge3": "rededge078 re3",
    "nir": "nearinfrared nearir infrared nir1 nirbroad broadnir",
    "nir08": "nir2 nirnarrow narrownir rededge4",
    "watervapour": "watervapor nir09",
    "swir1": "swir swir16 shortwaveinfrared shortwaveinfrared1",
    "swir2": "swir22 shortwaveinfrared2",
    "thermal": "tir tir1 tir2 tirs tirs1 tirs2 lwir lwir11 lwir12 thermal1 thermal2 "
    "thermalinfrared temperature stb6 stb10 vcid",
    "pan": "panchromatic",
    # A product's flags and by-products.
    "quality": "qa bqa scl fmask cfmask mask cloudmask datamask alpha udm udm1 udm2 qa10 qa20 qa60 "
    "aot wvp msk tci saa sza vaa vza clm clp quality qc qapixel pixelqa oafmask mskcldprb cmask "
    "sceneclassification state1km state500m stateqa qf1 qf2 qf3 qf4 qf5 qf6 qf7 radsat sraerosol "
    "atmosopacity atran cdist drad emis emsd trad urad",
}
_ROLE_BY_WORD = {
    word: role
    for role in (*ROLE_WAVELENGTHS, *AUXILIARY_ROLES)
    for word in (role, *_ROLE_SYNONYMS.get(role, "").split())
}
_ROLE_BY_INITIAL = {"r": "red", "g": "green", "b": "blue"}
# Spectral indices, terrain, viewing geometry and statistics.
_DERIVED_WORD = re.compile(
    r"[a-z]?nd[a-z]{1,2}i\d?|ndre|evi2?|[a-z]?savi2?|nbr2?|bsi|arvi|vari|lci|lai|ratio|"
    r"elevation|elev|altitude|dem|dsm|dtm|chm|srtm|slope|aspect|hillshade|"
    r"(solar|sensor|sun|view)?(zenith|azimuth)|stddev|variance"
)
_WORD = re.compile(r"[a-z0-9]+", re.IGNORECASE)
_MAX_WORD_COUNT = 12
_MAX_PHRASE_LENGTH = 4


@lru_cache(maxsize=4096)
def parse_role(name: str) -> str | None:
    """Return the role in a name such as "NIR", "B4 (red)" or "Red Edge 2"."""
    words = _WORD.findall(name.lower())[:_MAX_WORD_COUNT]
    if len(words) == 1 and words[0] in _ROLE_BY_INITIAL:
        return _ROLE_BY_INITIAL[words[0]]
    for length in range(min(_MAX_PHRASE_LENGTH, len(words)), 0, -1):  # "red edge" before "red"
        phrases = (
            "".join(words[start : start + length]) for start in range(len(words) - length + 1)
        )
        roles = {_ROLE_BY_WORD[phrase] for phrase in phrases if phrase in _ROLE_BY_WORD}
        if "quality" in roles:
            return "quality"
        if roles:
            # A name with two roles, such as "nir/red", denotes a spectral index.
            return roles.pop() if len(roles) == 1 and not is_derived_layer(name) else None
    return None


@lru_cache(maxsize=4096)
def is_derived_layer(name: str) -> bool:
    """Return whether a name denotes an index, terrain, an angle or a statistic."""
    return any(map(_DERIVED_WORD.fullmatch, _WORD.findall(name.lower())))


def iter_layer_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the (start, end) of each phrase that names a layer: last first, and longest first."""
    words = list(_WORD.finditer(text))
    lower_words = [word[0].lower() for word in words]
    for stop in range(len(words), 0, -1):
        for start in range(max(0, stop - _MAX_PHRASE_LENGTH), stop):
            if "".join(lower_words[start:stop]) in _ROLE_BY_WORD:
                yield words[start].start(), words[stop - 1].end()
        if _DERIVED_WORD.fullmatch(lower_words[stop - 1]):
            yield words[stop - 1].span()
