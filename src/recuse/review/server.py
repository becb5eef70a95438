"""Serves the app."""

import ipaddress
import socket

import uvicorn

from recuse.errors import BadInput
from recuse.review.app import create_app
from recuse.review.background import Background
from recuse.review.site import Site


def listen(site: Site, host: str, port: int) -> socket.socket:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        raise BadInput(f"--host {host} is not an IP address.") from None
    if not address.is_loopback and not site.settings.review.url:
        raise BadInput(
            f"On {host}, documents and sign-in links would cross the network unencrypted. "
            "Put an HTTPS reverse proxy in front, and give its address as review.url in the profile."
        )
    family, name = (socket.AF_INET6, f"[{host}]") if address.version == 6 else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise BadInput(f"Cannot listen on port {port} of {host}: {error.strerror}. Choose another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # asyncio sets this only on sockets of its own
    site.served_at(f"http://{name}:{listener.getsockname()[1]}")
    return listener


def server_for(site: Site, background: Background) -> uvicorn.Server:
    app = create_app(site, background)
    config = uvicorn.Config(app, log_level="warning", server_header=False, proxy_headers=False, ws="none")
    return uvicorn.Server(config)
