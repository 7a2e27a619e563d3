"""The input of a reader (FileGroup) and its output (SceneContents)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rsclass.bands.band import Band
from rsclass.io.paths import UrlSigner, get_base_name, is_remote, redact_url
from rsclass.io.raster import Raster
from rsclass.scene.clouds import QualityBand
from rsclass.scene.filenames import get_common_prefix, get_stem


@dataclass(frozen=True)
class FileGroup:
    """The files of one scene."""

    family: str  # RASTER, ARCHIVE, STAC_ITEM, or a key of `products.registry.PRODUCT_READERS`
    name: str
    paths: tuple[str, ...]
    directory: str = ""
    is_discovered: bool = False  # True if a directory search, not the user, listed the files
    quality_paths: tuple[str, ...] = ()  # quality rasters that no product's naming rules cover
    item_json: str | None = None  # a STAC item that is in memory, or is one of several in its file
    sign_href: UrlSigner | None = None  # signs the URLs of the item's assets

    def __repr__(self) -> str:  # omits `paths`, which may be signed URLs
        return f"FileGroup({self.family}, {self.name})"

    @property
    def label(self) -> str:
        """The printable path of the file, of the product's directory, or a glob of the files."""
        if self.item_json:
            return f"{redact_url(self.paths[0])}#{self.name}"
        # A search lists only the metadata file of a SAFE product.
        if len(self.paths) == 1 and not (self.is_discovered and self.family == "sentinel2"):
            return redact_url(self.paths[0])
        if self.is_discovered and self.directory and self.is_name_of(self.directory):
            return self.directory
        return get_common_prefix([redact_url(path) for path in self.paths]) + "*"

    @property
    def local_paths(self) -> list[str]:
        paths = (
            [self.directory] if self.label == self.directory else self.paths + self.quality_paths
        )
        return [path for path in paths if not is_remote(path)]

    def is_name_of(self, directory: str) -> bool:
        """Return whether `directory` has the name of this scene."""
        return self.name in (get_stem(directory), get_base_name(directory))


@dataclass(frozen=True)
class Layer:
    """One band and the raster that stores it."""

    band: Band
    raster: Raster
    index: int = 1  # 1-based, in `raster`
    fill: float | None = None  # the product's nodata value, which overrides that of the file
    alpha_index: int | None = None  # the index of the raster's alpha band
    stack_index: int = 0  # the index of its scene among those that --stack joins


@dataclass(frozen=True)
class SceneContents:
    """The bands, quality bands and metadata files of one scene, before options are applied."""

    layers: Sequence[Layer]
    quality: Sequence[QualityBand] = ()
    files: Sequence[str] = ()
    date: str | None = None

    @property
    def bands(self) -> list[Band]:
        return [layer.band.with_number(number) for number, layer in enumerate(self.layers, 1)]

    def with_bands(self, bands: Sequence[Band]) -> "SceneContents":
        layers = [replace(layer, band=band) for layer, band in zip(self.layers, bands)]
        return replace(self, layers=layers)
