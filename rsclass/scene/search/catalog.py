"""Requests to a STAC API."""

import json
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from pystac_client import ItemSearch
from pystac_client.stac_api_io import StacApiIO

from rsclass.errors import SceneError
from rsclass.io.http import download_json
from rsclass.io.paths import Location
from rsclass.limits import MAX_SEARCH_RESULTS
from rsclass.options import RunOptions
from rsclass.util.date_range import DateRange

_PAGE_SIZE = 100  # Earth Search returns HTTP 500 for a page that exceeds its response size
_MAX_LISTED_COLLECTIONS = 8
_PLANETARY_COMPUTER_ID = "microsoft-pc"
_MALFORMED_RESPONSE_ERRORS = (AttributeError, KeyError, TypeError, ValueError)


class _RetryingStacIO(StacApiIO):
    """Sends pystac-client's requests with the timeouts, retries and size limit of `io.http`."""

    def __init__(self, catalog_url: str) -> None:
        super().__init__()
        self._catalog_url = urlsplit(catalog_url)

    def request(
        self,
        href: str,
        method: str | None = None,
        headers: dict[str, str] | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> str:
        url, query = urlsplit(urljoin(self._catalog_url.geturl(), href)), {}
        # The credentials in --catalog apply to its host only.
        if url[:2] == (self._catalog_url.scheme, self._catalog_url.netloc.rpartition("@")[2]):
            url = url._replace(netloc=self._catalog_url.netloc)
        if url[:2] == self._catalog_url[:2]:
            link_query = dict(parse_qsl(url.query))
            query = {k: v for k, v in parse_qsl(self._catalog_url.query) if k not in link_query}
        if (method or "").upper() == "POST":
            request: dict[str, Any] = {"method": "POST", "params": query, "json": parameters}
        else:
            request = {"params": query | (parameters or {})}
        return json.dumps(download_json(url.geturl(), headers=headers, **request))


class Catalog:
    """A STAC API, as its landing page describes it."""

    def __init__(self, url: str) -> None:
        self.label = Location.from_path(url).label
        self._stac_io = _RetryingStacIO(url)
        try:
            landing_page = self._stac_io.read_json(url)
            self._links = [link for link in landing_page["links"] if "href" in link]
            search_links = [link for link in self._links if link.get("rel") == "search"]
            self._search_link = max(search_links, key=lambda link: link.get("method") == "POST")
            self._supports_query = "#query" in str(landing_page.get("conformsTo"))
        except OSError as error:
            raise self._create_error(error) from None
        except _MALFORMED_RESPONSE_ERRORS:
            raise SceneError(
                f"{self.label}: it has no search link; expected the landing page of a STAC API. "
                "Check --catalog."
            ) from None
        self.is_planetary_computer = landing_page.get("id") == _PLANETARY_COMPUTER_ID

    def search_items(
        self,
        collections: list[str],
        spatial_filter: dict[str, Any],
        dates: DateRange,
        max_cloud: float,
        run: RunOptions,
    ) -> Iterator[Any]:
        """Yield the features of every page. The server may ignore any of the filters."""
        has_query = self._supports_query and max_cloud < 100
        start = f"{dates.start}T00:00:00Z" if dates.start else ".."
        end = f"{dates.end}T23:59:59.999Z" if dates.end else ".."
        search = ItemSearch(
            urljoin(self.label, self._search_link["href"]),
            method=self._search_link.get("method", "GET"),
            stac_io=self._stac_io,
            limit=_PAGE_SIZE,
            collections=collections,
            datetime=f"{start}/{end}",
            query={"eo:cloud_cover": {"lte": max_cloud}} if has_query else None,
            **spatial_filter,
        )
        item_count = 0
        try:
            for page in search.pages_as_dicts():
                item_count += len(page["features"])
                matched_count = page.get("numberMatched") or (page.get("context") or {}).get(
                    "matched"
                )
                if max(item_count, matched_count or 0) > MAX_SEARCH_RESULTS:
                    raise SceneError(
                        f"{self.label}: the search exceeds the limit of {MAX_SEARCH_RESULTS:,} "
                        "results. Reduce --aoi, --dates or --max-cloud."
                    )
                if matched_count:
                    run.report_progress("Searching", min(item_count, matched_count), matched_count)
                yield from page["features"]
        except OSError as error:
            raise self._create_error(error) from None
        except _MALFORMED_RESPONSE_ERRORS:
            raise self._create_error("a page is not an ItemCollection") from None

    def suggest_collections(self, collection: str) -> list[str]:
        """Return the most similar IDs if `collection` is known to be absent, and otherwise []."""
        try:
            href = next(link["href"] for link in self._links if link.get("rel") == "data")
            page = self._stac_io.read_json(urljoin(self.label, href))
            ids = [str(entry["id"]) for entry in page["collections"]]
            is_complete = all(link["rel"] != "next" for link in page.get("links", []))
        except (OSError, StopIteration, *_MALFORMED_RESPONSE_ERRORS):
            return []
        if collection in ids or not is_complete:
            return []
        return get_close_matches(collection, ids, _MAX_LISTED_COLLECTIONS, cutoff=0)

    def _create_error(self, cause: object) -> SceneError:
        return SceneError(
            f"{self.label}: the search failed ({cause}). Check --catalog, --collection and the "
            "connection, and run again."
        )
