"""HTTP requests with timeouts, and retries with exponential backoff."""

import json
import re
from http import HTTPStatus
from typing import Any, NamedTuple

from rsclass.limits import MAX_METADATA_BYTES

_TIMEOUT_SECONDS = (20, 60)  # to connect, and between received bytes
_MAX_RETRIES, _BACKOFF_SECONDS = 3, 0.25
_MAX_API_RETRIES = 5  # a rate limit may last for seconds
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_CHUNK_BYTES = 1 << 16


class HttpContent(NamedTuple):
    body: bytes
    revision: str  # changes when the resource is replaced; empty if the server does not tell


def is_http_url(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def describe_status(status: int) -> str:
    phrases = {member.value: member.phrase for member in HTTPStatus}
    return f"HTTP {status} {phrases.get(status, '')}".rstrip()


def download_url(url: str, max_bytes: int, byte_range: str | None = None) -> HttpContent:
    """GET the first `max_bytes` of `url`. Raise OSError, without the URL, after the retries."""
    headers = {"Range": f"bytes={byte_range}"} if byte_range else {}
    return _send_request(url, max_bytes, _MAX_RETRIES, headers=headers)


def download_json(url: str, **request: Any) -> Any:
    """Send an idempotent request with arguments of `requests.request`, and parse the response."""
    body = _send_request(url, MAX_METADATA_BYTES + 1, _MAX_API_RETRIES, **request).body
    if len(body) > MAX_METADATA_BYTES:
        raise OSError(f"the response exceeds the limit of {MAX_METADATA_BYTES >> 20} MB")
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise OSError("the response is not JSON") from None


def _send_request(
    url: str, max_bytes: int, max_retries: int, method: str = "GET", **request: Any
) -> HttpContent:
    import requests
    from urllib3.exceptions import HTTPError
    from urllib3.util import Retry

    # A transport adapter would not retry a truncated body, so this loop applies the policy.
    retry = Retry(max_retries, backoff_factor=_BACKOFF_SECONDS)
    request |= {"timeout": _TIMEOUT_SECONDS, "stream": True}
    while True:
        failed_response = None
        try:
            with requests.request(method, url, **request) as reply:
                if reply.ok:
                    body = bytearray()
                    for chunk in reply.iter_content(_CHUNK_BYTES):
                        body += chunk
                        if len(body) >= max_bytes:
                            break
                    revision = reply.headers.get("ETag") or reply.headers.get("Last-Modified", "")
                    return HttpContent(bytes(body[:max_bytes]), revision)
            cause, failed_response = describe_status(reply.status_code), reply.raw
            is_transient = reply.status_code in _TRANSIENT_STATUSES
        except requests.RequestException as error:
            cause, is_transient = _describe_root_cause(error), not isinstance(error, ValueError)
        if not is_transient:
            raise OSError(cause)
        try:
            retry = retry.increment("GET")
            retry.sleep(failed_response)  # honours Retry-After
        except HTTPError:
            raise OSError(f"{cause}, after {len(retry.history) + 1} attempts") from None


def _describe_root_cause(error: BaseException) -> str:
    """Describe the innermost exception, since the messages of the outer ones contain the URL."""
    while inner_error := error.__cause__ or error.__context__:
        error = inner_error
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
    return getattr(error, "strerror", None) or name
