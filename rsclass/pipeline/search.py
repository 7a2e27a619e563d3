"""Search a catalogue for --aoi and --dates, and open the selected scenes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urljoin

from rsclass.errors import OptionError, SceneError
from rsclass.io.paths import UrlSigner, redact_url
from rsclass.options import DEFAULT_COLLECTION, ReadOptions, RunOptions
from rsclass.scene import Scene, SceneSource
from rsclass.scene.composite import build_composite, get_input_options
from rsclass.scene.products.stac_item import create_item_group, get_self_href
from rsclass.scene.search.area import read_search_area
from rsclass.scene.search.catalog import Catalog
from rsclass.scene.search.download_size import estimate_download_bytes
from rsclass.scene.search.query import Query, find_results
from rsclass.scene.search.results import SearchResult
from rsclass.scene.search.selection import compute_coverage, select_results
from rsclass.scene.search.signing import PlanetaryComputerSigner, PresignedUrlRenewer
from rsclass.util.parallel import map_in_threads, track_progress
from rsclass.util.text import format_count

log = logging.getLogger("rsclass")

_OPENING_THREAD_COUNT = 8  # they wait for the network
_MAX_MEASURED_SCENES = 8  # of a batch, whose workers open the scenes
_FULL_COVERAGE_FRACTION = 0.995


@dataclass(frozen=True)
class _Search:
    catalog: Catalog
    area: Any
    results: list[SearchResult]

    @classmethod
    def from_options(cls, read: ReadOptions, run: RunOptions) -> "_Search":
        if read.aoi is None or read.date_range is None:
            raise OptionError(
                "No input was specified; expected imagery, or both --aoi and --dates to search "
                "a catalogue."
            )
        if read.stack:
            raise OptionError("--stack does not apply to a search. Specify the scenes to join.")
        area = read_search_area(read.aoi)
        collections = [name.strip() for name in (read.collection or DEFAULT_COLLECTION).split(",")]
        query = Query(str(read.aoi), area, read.date_range, collections, read.max_cloud)
        url = read.catalog_url
        log.info(f"Searching {redact_url(url)} for {', '.join(collections)}.")
        catalog = Catalog(url)
        return cls(catalog, area, find_results(catalog, query, run))

    def create_source(self, result: SearchResult) -> SceneSource:
        document, url = result.load_document(), self.catalog.label
        signer: UrlSigner = PlanetaryComputerSigner(url)
        if not self.catalog.is_planetary_computer:
            signer = PresignedUrlRenewer(urljoin(url, get_self_href(document)))
        return SceneSource.from_groups([create_item_group(document, url, signer)])

    def open_result(
        self, read: ReadOptions, result: SearchResult
    ) -> tuple[Scene, float] | SceneError:
        """Return the scene and the bytes that it needs, or the reason why it cannot be opened."""
        try:
            scene = self.create_source(result).open(get_input_options(read))
            return scene, estimate_download_bytes(scene, self.area)
        except SceneError as error:
            return error

    def log_selection(self, selected: Sequence[SearchResult], byte_count: float | None) -> None:
        dates = " to ".join(dict.fromkeys((selected[0].date, selected[-1].date)))
        result_count = format_count(len(self.results), "scene", "scenes")
        text = f"Selected {len(selected):,} of {result_count}, {dates}."
        if byte_count is not None:
            megabytes = max(byte_count / 1e6, 0.1)
            text += f" Downloading about {megabytes:,.{int(megabytes < 10)}f} MB."
        log.info(text)
        if (coverage := compute_coverage(selected, self.area)) < _FULL_COVERAGE_FRACTION:
            log.warning(
                f"The scenes cover only {int(100 * coverage)}% of --aoi. "
                "Extend --dates, or raise --max-cloud."
            )


def open_search_composite(read: ReadOptions, run: RunOptions) -> Scene:
    """Return the composite of the selected scenes. An unreadable one is replaced by the next."""
    search = _Search.from_options(read, run)
    candidates = list(search.results)
    opened: dict[SearchResult, tuple[Scene, float]] = {}
    while True:
        selected = select_results(candidates, search.area)
        if not (pending := [result for result in selected if result not in opened]):
            break
        outcomes = map_in_threads(partial(search.open_result, read), pending, _OPENING_THREAD_COUNT)
        errors = []
        for outcome, result in zip(track_progress(run, "Opening", len(pending), outcomes), pending):
            if isinstance(outcome, SceneError):
                errors.append(outcome)
                candidates.remove(result)
            else:
                opened[result] = outcome
        if not opened:  # the cause is not specific to a scene
            raise errors[0]
        for error in errors:
            log.warning(f"Skipped a scene: {error}")
    scenes, byte_counts = zip(*(opened[result] for result in selected))
    search.log_selection(selected, sum(byte_counts))
    return build_composite(scenes, read)


def find_search_sources(read: ReadOptions, run: RunOptions) -> list[SceneSource]:
    """Return the selected scenes without opening them, except for a few to estimate their size."""
    search = _Search.from_options(read, run)
    selected = select_results(search.results, search.area)
    sample = selected[:: len(selected) // (_MAX_MEASURED_SCENES + 1) + 1]
    outcomes = map_in_threads(partial(search.open_result, read), sample, _OPENING_THREAD_COUNT)
    sizes = [outcome[1] for outcome in outcomes if not isinstance(outcome, SceneError)]
    search.log_selection(selected, sum(sizes) * len(selected) / len(sizes) if sizes else None)
    return [search.create_source(result) for result in selected]
