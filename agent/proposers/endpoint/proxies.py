"""The environment's proxies, as HTTP clients need them."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv6Address, ip_address
from urllib.parse import urlsplit

VARIABLES = ("all_proxy", "http_proxy", "https_proxy")
PROXY_REMEDY = "Check ALL_PROXY, HTTPS_PROXY and HTTP_PROXY: a proxy is http, https, socks5 or socks5h."


def is_loopback(url: str) -> bool:
    host = (urlsplit(url).hostname or "").removesuffix(".")
    with suppress(OSError, ValueError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # 127.1 is 127.0.0.1.
    try:
        address = ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    address = (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
    return address.is_loopback or address.is_unspecified


@contextmanager
def proxies_for(url: str) -> Iterator[None]:
    """For a client that is made inside. Desktops export `socks://`, which clients know as `socks5://`."""
    before = {name: value for name, value in os.environ.items() if name.lower() in VARIABLES}
    for name, value in before.items():
        os.environ[name] = "" if is_loopback(url) else value.replace("socks://", "socks5://", 1)
    try:
        yield
    finally:
        os.environ.update(before)
