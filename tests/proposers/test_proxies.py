"""Proxies in the environment. Each is started here, on loopback."""

import os
from contextlib import closing

import pytest

from agent.errors import UserError
from agent.proposers.endpoint.chat import RetryPolicy
from agent.proposers.endpoint.proposer import EndpointProposer
from agent.proposers.endpoint.proxies import is_loopback
from tests.support.endpoint import ScriptedEndpoint, answer
from tests.support.runs import SAME_KIND, completed

GOOD = answer(("kind", SAME_KIND))
REMOTE = "http://model.invalid/v1"
DOWNLOAD = "from agent.proposers.embedded.weights import cached_file; cached_file('some/model', print)"


@pytest.fixture(autouse=True)
def no_proxy_of_the_developer(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def socks():
    """A SOCKS5 proxy that notes the host that it is asked for, and then answers as that host."""
    with ScriptedEndpoint(lambda _: GOOD) as server:
        server.hosts, server.address = [], f"127.0.0.1:{server.server_port}"

        class Handler(server.RequestHandlerClass):
            def handle(self):
                self.rfile.read(self.rfile.read(2)[1])
                self.wfile.write(b"\5\0")
                server.hosts.append(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2].decode())
                self.wfile.write(b"\5\0\0\1" + bytes(6))
                super().handle()

        server.RequestHandlerClass = Handler
        yield server


def ask(url, briefing):
    with closing(EndpointProposer("m", url, RetryPolicy(first_wait=0.001))) as proposer:
        return proposer.send(proposer.requests(briefing)[0], briefing).text


@pytest.mark.parametrize("scheme", ["socks", "socks5", "socks5h"])
def test_a_remote_endpoint_is_reached_through_socks(briefing, socks, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{socks.address}")
    assert (ask(REMOTE, briefing), set(socks.hosts)) == (GOOD, {"model.invalid"})
    assert os.environ["ALL_PROXY"].startswith(f"{scheme}://")


@pytest.mark.parametrize("scheme", ["socks", "socks4", "socks5", "http"])
def test_loopback_uses_no_proxy(briefing, socks, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{socks.address}")
    with ScriptedEndpoint([GOOD]) as endpoint:
        assert (ask(endpoint.url, briefing), socks.hosts) == (GOOD, [])


def test_loopback_has_many_names():
    hosts = ["LOCALHOST.", "llm.localhost", "127.1", "127.0.0.2", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]"]
    assert all(is_loopback(f"http://{host}:1/v1") for host in hosts)
    assert not any(is_loopback(f"http://{host}/v1") for host in ("localhost.invalid", "192.0.2.1"))


@pytest.mark.parametrize("scheme", ["socks4", "socks5"])
def test_a_proxy_that_cannot_be_used_is_one_line_without_its_password(briefing, monkeypatch, scheme):
    with ScriptedEndpoint() as other:
        other.RequestHandlerClass = lambda connection, *_: connection.sendall(b"Not SOCKS")
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:hunter2@127.0.0.1:{other.server_port}")
        with pytest.raises(UserError, match="proxy") as refusal:
            ask(REMOTE, briefing)
    assert "hunter2" not in str(refusal.value) and "\n" not in str(refusal.value)


@pytest.mark.parametrize("remote", [True, False])
def test_the_download_goes_through_socks_unless_the_hub_is_on_loopback(socks, tmp_path, remote):
    with ScriptedEndpoint() as hub:  # Neither serves a GET.
        environment = dict.fromkeys(("NXN_CACHE_DIR", "HF_HOME", "HF_HUB_CACHE"), str(tmp_path))
        environment |= {"ALL_PROXY": f"socks://{socks.address}", "HF_ENDPOINT": REMOTE if remote else hub.url}
        result = completed("-c", DOWNLOAD, env=environment)
    assert "UserError: Could not download" in result.stderr
    assert set(socks.hosts) == ({"model.invalid"} if remote else set())
