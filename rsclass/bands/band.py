"""The description of one band of a scene."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto

from rsclass.util.text import format_count

# The typical centre wavelength of each spectral role in nm, in ascending order.
ROLE_WAVELENGTHS = {
    "coastal": 443,
    "blue": 485,
    "green": 560,
    "yellow": 610,
    "red": 660,
    "rededge1": 705,
    "rededge2": 741,
    "rededge3": 783,
    "nir": 835,
    "nir08": 865,
    "watervapour": 945,
    "cirrus": 1374,
    "swir1": 1620,
    "swir2": 2200,
}
# For each role, the role that replaces it in a scene that lacks it.
ROLE_SUBSTITUTES = {"nir": "nir08"}
# Roles that are clustered only if --bands selects them.
AUXILIARY_ROLES = ("thermal", "pan", "quality")

SURFACE_REFLECTANCE = "surface reflectance"
TOA_REFLECTANCE = "top-of-atmosphere reflectance"

COLOUR_TAG_SOURCE = "colour interpretation"  # a value of Band.role_source

_MAX_LISTED_BANDS = 13


class Evidence(IntEnum):
    """The types of evidence for a band's role, from the weakest to the strongest."""

    NONE = auto()
    WAVELENGTH = auto()
    INFERRED_SENSOR = auto()  # the table of a sensor that is identified from all the evidence
    CHANNEL_ORDER = auto()  # GDAL's colour interpretation, or the order of a vendor's file
    COORDINATE = auto()  # the common_name coordinate of an xarray object, or a vendor's sidecar
    NAME = auto()  # a word in a band description, a file name or --band-names
    CATALOGUE = auto()  # the common_name field of a STAC item
    PRODUCT = auto()  # the table of a sensor that is identified from file names
    SENSOR_OPTION = auto()  # --sensor


@dataclass(frozen=True)
class Band:
    """One band. Its physical value is `stored * scale + offset`, in `units` if they are known."""

    name: str  # unique in its scene: a description, a product's "B04", or a generated "band3"
    number: int  # 1-based position among all the bands of the input
    role: str | None = None
    wavelength: float | None = None  # nm
    scale: float = 1.0
    offset: float = 0.0
    units: str | None = None
    is_named: bool = True  # False if `name` was generated from `number`
    # The remaining fields are excluded from comparisons.
    # The band's key in its sensor's table, such as "B4". --bands accepts it.
    key: str | None = field(default=None, compare=False, repr=False)
    sensor: str | None = field(default=None, compare=False, repr=False)  # whose table has `key`
    # Why the band is not used by default, or "" if it is used.
    exclusion_reason: str = field(default="", compare=False, repr=False)
    role_evidence: Evidence = field(default=Evidence.NONE, compare=False, repr=False)
    # The sources of `role`, and of `scale` and `offset`, as `rsclass info` reports them.
    # Without a role, `role_source` describes what is ambiguous, if anything.
    role_source: str = field(default="", compare=False, repr=False)
    scale_source: str = field(default="", compare=False, repr=False)
    # Whether `scale` is that of an identified sensor, which the input does not declare.
    is_scale_inferred: bool = field(default=False, compare=False, repr=False)

    @property
    def label(self) -> str:
        return self.role or self.name

    @property
    def is_auxiliary(self) -> bool:
        return self.role in AUXILIARY_ROLES

    def with_number(self, number: int) -> "Band":
        """Return the band at another position. A generated name changes with the number."""
        if number == self.number:
            return self
        return replace(self, number=number, name=self.name if self.is_named else f"band{number}")

    def with_scaling_from(self, other: "Band") -> "Band":
        return replace(
            self, scale=other.scale, offset=other.offset, scale_source=other.scale_source
        )

    def without_role(self) -> "Band":
        return replace(self, role=None, key=None, role_evidence=Evidence.NONE, role_source="")


def find_ambiguity(bands: Sequence[Band]) -> str | None:
    """Return the reason why bands have no role, if the input has inconclusive evidence."""
    return next((band.role_source for band in bands if band.role_source and not band.role), None)


def describe_bands(bands: Sequence[Band]) -> str:
    """Return text such as "2 bands (red, nir)", without the labels if they are uninformative."""
    text = format_count(len(bands), "band", "bands")
    if len(bands) <= _MAX_LISTED_BANDS and any(band.role or band.is_named for band in bands):
        text += f" ({', '.join(band.label for band in bands)})"
    return text
