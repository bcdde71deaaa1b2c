"""Who may talk to the desk. It sets no cookie, since every other server on the same host would be sent it."""

import hmac
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request

LOOPBACK = ("127.0.0.1", "localhost", "::1")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
    "style-src-attr 'unsafe-inline'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def guard(app: Flask, token: str) -> None:
    @app.before_request
    def admit() -> None:
        if not _is_from_our_page():
            abort(403, "The desk answers only its own pages.")
        given = request.headers.get("X-Desk-Token") or request.args.get("token", "")
        if request.endpoint != "static" and not hmac.compare_digest(given.encode(), token.encode()):
            abort(403, "Open the whole address that `course mark` printed, with its token.")

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response


def _is_from_our_page() -> bool:
    """A hub's proxy passes on the hub's name, or says what it was. A tunnel may have another port."""
    headers = request.headers
    is_proxied = any(name.lower().startswith(("x-forwarded-", "forwarded")) for name, _ in headers)
    if not is_proxied and urlsplit(f"//{request.host}").hostname not in LOOPBACK:
        return False
    site = headers.get("Sec-Fetch-Site")
    if site in ("cross-site", "same-site") and (request.method, headers.get("Sec-Fetch-Mode")) != ("GET", "navigate"):
        return False
    hosts = {request.host, headers.get("Host"), headers.get("X-Forwarded-Host")}
    return "Origin" not in headers or site == "same-origin" or headers["Origin"].partition("://")[2] in hosts
