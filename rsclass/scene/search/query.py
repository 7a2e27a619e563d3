"""Apply the filters of a search on the client too, and explain an empty result."""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

from rsclass.errors import SceneError
from rsclass.options import DEFAULT_MAX_CLOUD, RunOptions
from rsclass.scene.search.area import build_spatial_filter, describe_area
from rsclass.scene.search.catalog import Catalog
from rsclass.scene.search.results import SearchResult
from rsclass.util.date_range import DateRange
from rsclass.util.text import format_count

log = logging.getLogger("rsclass")


class Query(NamedTuple):
    aoi: str
    area: Any  # in longitude and latitude
    dates: DateRange
    collections: list[str]
    max_cloud: float | None  # percent


def find_results(catalog: Catalog, query: Query, run: RunOptions) -> list[SearchResult]:
    """Return the distinct results that pass every filter. Raise SceneError if there is none."""
    max_cloud = DEFAULT_MAX_CLOUD if query.max_cloud is None else query.max_cloud
    # A server's cloud filter also removes the items that declare no cloud cover.
    for server_max_cloud in dict.fromkeys((max_cloud, 100)):
        results = {
            result.item_id: result
            for result in _iterate_results(catalog, query, server_max_cloud, run)
        }.values()
        if clear := [result for result in results if (result.cloud_percent or 0) <= max_cloud]:
            return clear
    remedy = "Extend --dates, or check --aoi and --collection."
    if results:
        min_cloud = min(result.cloud_percent or 0 for result in results)
        scene_count = format_count(len(results), "scene", "scenes")
        remedy = (
            f"The clearest of {scene_count} has {min_cloud:.4g}% cloud. "
            "Extend --dates, or raise --max-cloud."
        )
    elif suggestions := catalog.suggest_collections(query.collections[0]):
        remedy = f"It has no such collection. Try --collection with {', '.join(suggestions)}."
    raise SceneError(
        f"{catalog.label}: no scene of {', '.join(query.collections)} intersects {query.aoi} "
        f"({describe_area(query.area)}) within --dates {query.dates.start or '..'}/"
        f"{query.dates.end or '..'} and --max-cloud {max_cloud:g}. {remedy}"
    )


def _iterate_results(
    catalog: Catalog, query: Query, max_cloud: float, run: RunOptions
) -> Iterator[SearchResult]:
    spatial_filter, invalid_count = build_spatial_filter(query.area), 0
    for document in catalog.search_items(
        query.collections, spatial_filter, query.dates, max_cloud, run
    ):
        if not (result := SearchResult.from_document(document)):
            invalid_count += 1
        elif (
            document.get("collection") in (None, *query.collections)
            and query.dates.includes(result.date)
            and (result.footprint & query.area).area
        ):
            yield result
    if invalid_count:
        item_count = format_count(invalid_count, "item", "items")
        log.warning(f"Skipped {item_count} without an ID, a date, a footprint or assets.")
