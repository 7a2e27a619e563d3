"""Separate the parts of a URL that select a resource from those that authorise a request."""

import re
from urllib.parse import parse_qsl, urlencode

from rsclass.io.paths import redact_url

# AWS, CloudFront, Google Cloud and Akamai signatures, and common names of tokens and expiry times.
_CREDENTIAL_PARAMETER = re.compile(
    r"x-(amz|goog)-.+|(aws|google)access(key)?id|key-pair-id|policy|hdnts|sig|signature|hmac|jwt"
    r"|auth|authorization|password|secret|(access|auth|api|id)?[-_]?token|(api|access)[-_]?key"
    r"|exp|expires?|expiry|until",
    re.IGNORECASE,
)
# The fields of an Azure shared access signature. They are credentials only together with `sig`.
_AZURE_PARAMETER = re.compile(r"s(v|s|r|rt|p|t|e|i|ip|pr|dd|es|cid|[au]?u?oid|k(oid|tid|[tesv]))")


def get_resource_query(url: str) -> str:
    """Return the query of `url` in canonical order, without its credential parameters."""
    parameters = parse_qsl(url.partition("?")[2], keep_blank_values=True, errors="backslashreplace")
    has_azure_signature = any(name == "sig" for name, _ in parameters)
    selectors = [
        (name, value)
        for name, value in parameters
        if not _CREDENTIAL_PARAMETER.fullmatch(name)
        and not (has_azure_signature and _AZURE_PARAMETER.fullmatch(name))
    ]
    return urlencode(sorted(selectors, key=lambda parameter: parameter[0]))


def get_resource_identity(url: str) -> str:
    """Return a string that is equal for all signatures of one resource. Store only its digest."""
    return f"{redact_url(url)}?{get_resource_query(url)}"
