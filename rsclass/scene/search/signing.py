"""Sign the URLs of assets, and renew expired signatures. Tokens exist only in memory."""

import threading
import time
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import urljoin, urlsplit

from rsclass.errors import SceneError
from rsclass.io.http import download_json, is_http_url
from rsclass.io.paths import redact_url
from rsclass.io.urls import get_resource_identity

_BLOB_HOST_SUFFIX = ".blob.core.windows.net"
_EXPIRY_MARGIN_SECONDS = 60

# These caches are not attributes of the signers, which are pickled for the workers of a batch.
_tokens: dict[str, tuple[str, float]] = {}  # by token URL: the token, and when to renew it
_renewed_urls: dict[str, str] = {}  # by resource identity
_lock = threading.Lock()


@dataclass(frozen=True)
class PlanetaryComputerSigner:
    """Appends the shared access signature of an asset's storage container."""

    catalog_url: str

    def __call__(self, url: str, rejected_url: str | None = None) -> str:
        if not (token_url := self.get_token_url(url)):
            return url
        url = redact_url(url)  # the item may contain an expired signature
        with _lock:
            token, renewal_time = _tokens.get(token_url, ("", 0))
            if time.time() >= renewal_time or rejected_url == f"{url}?{token}":
                token, _ = _tokens[token_url] = _request_token(token_url)
        return f"{url}?{token}"

    def get_token_url(self, url: str) -> str | None:
        """Return the endpoint that signs `url`, or None if it is not in Azure Blob Storage."""
        parts = urlsplit(url)
        segments = parts.path.split("/")[1:]
        if parts.netloc.endswith(_BLOB_HOST_SUFFIX):
            segments.insert(0, parts.netloc.removesuffix(_BLOB_HOST_SUFFIX))
        elif parts.netloc != urlsplit(self.catalog_url).netloc:  # a mirror has path-style URLs
            return None
        if len(segments) < 3:
            return None
        return urljoin(self.catalog_url, f"/api/sas/v1/token/{segments[0]}/{segments[1]}")


def _request_token(token_url: str) -> tuple[str, float]:
    try:
        response = download_json(token_url)
        expiry_time = datetime.fromisoformat(response["msft:expiry"]).timestamp()
        return str(response["token"]), expiry_time - _EXPIRY_MARGIN_SECONDS
    except (OSError, KeyError, TypeError, ValueError) as error:
        cause = error if isinstance(error, OSError) else "the response has no token and expiry"
        raise SceneError(f"{token_url}: no token was issued ({cause}). Run again later.") from None


@dataclass(frozen=True)
class PresignedUrlRenewer:
    """Requests an item again when a URL that the catalogue signed is rejected."""

    item_url: str = field(repr=False)

    def __call__(self, url: str, rejected_url: str | None = None) -> str:
        if "?" not in url or not is_http_url(self.item_url):
            return url
        identity = get_resource_identity(url)
        with _lock:
            if rejected_url == _renewed_urls.get(identity, url):
                _renewed_urls.update(self._request_asset_urls())
            return _renewed_urls.get(identity, url)

    def _request_asset_urls(self) -> dict[str, str]:
        try:
            assets = download_json(self.item_url)["assets"].values()
            urls = [urljoin(self.item_url, asset["href"]) for asset in assets]
        except (OSError, AttributeError, KeyError, TypeError, ValueError):
            return {}  # the read reports the rejected URL
        return {get_resource_identity(url): url for url in urls if is_http_url(url)}
