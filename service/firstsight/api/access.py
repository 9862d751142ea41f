"""Who may do what. It is decided from the headers alone, before any of the body is read."""

from contextlib import suppress
from hashlib import sha256
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.datastructures import Headers

from firstsight.errors import ForbiddenError, UnauthorizedError
from firstsight.settings import Settings

# The rest (probes, the console's files and the API's description) holds nothing of the user's.
GUARDED = ("/v1", "/metrics")
READING_POSTS = ("/v1/classify", "/v1/embed", "/v1/hf/zero-shot-image-classification")


def check_access(settings: Settings, method: str, path: str, headers: Headers) -> None:
    if not path.startswith(GUARDED):
        return
    if settings.has_key:
        _check_key(settings, headers, writes=method not in ("GET", "HEAD") and path not in READING_POSTS)
    else:
        _check_browser(settings, headers)


def _check_key(settings: Settings, headers: Headers, writes: bool) -> None:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    given = key.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
    is_admin, is_reader = _matches(given, settings.admin_key), _matches(given, settings.api_key)
    if not (is_admin or is_reader):
        raise UnauthorizedError("The key is missing or wrong. Send it as `Authorization: Bearer KEY`.")
    if writes and not is_admin:
        raise ForbiddenError("This key may only classify and read. Changes need the server's FIRSTSIGHT_ADMIN_KEY.")


def _matches(given: bytes, key: SecretStr | None) -> bool:
    """In constant time. Comparing digests hides the key's length too."""
    return key is not None and compare_digest(sha256(given).digest(), sha256(key.get_secret_value().encode()).digest())


def _check_browser(settings: Settings, headers: Headers) -> None:
    """Without a key, keep out other sites' pages, which can reach this server through the user's browser."""
    host = headers.get("host", "").lower()
    if not _is_own_name(host, settings.allowed_hosts):
        raise ForbiddenError(f"Without a key, the server does not answer to {host!r}. Add it to --allowed-hosts.")
    foreign_origin = "origin" in headers and headers["origin"].lower().partition("://")[2] != host
    if foreign_origin or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        raise ForbiddenError("Without a key, the server does not answer pages of other sites.")


def _is_own_name(host: str, allowed: str) -> bool:
    """Another site can point its own domain here (DNS rebinding), but not an address or a name without dots."""
    name = "."
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return bool(ip_address(name))
    return "." not in name or name.endswith(".localhost") or name in allowed.lower().replace(",", " ").split()
