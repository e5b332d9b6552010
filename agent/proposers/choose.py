"""Which proposer the flags ask for."""

from agent.errors import UserError
from agent.log.events import Settings
from agent.proposers.base import Proposer
from agent.proposers.listed import FilesProposer
from agent.terminal import progress
lazy from agent.proposers.embedded.proposer import EmbeddedProposer
lazy from agent.proposers.endpoint.chat import RetryPolicy
lazy from agent.proposers.endpoint.proposer import EndpointProposer
lazy from agent.proposers.search import SearchProposer


def proposer_kind(proposer: str | None, model: str | None, base_url: str | None) -> str:
    """A key in the environment never selects an endpoint: data leaves the machine only when asked to."""
    kind = proposer or ("endpoint" if model and not model.lower().endswith(".gguf") else "embedded")
    if kind not in ("embedded", "endpoint", "search"):
        raise UserError(f"--proposer cannot be {kind!r}. Choose embedded, endpoint or search.")
    if kind == "search" and (model or base_url):
        raise UserError("--proposer search uses no model. Leave out --model and --base-url, or --proposer.")
    if (kind == "endpoint" or base_url) and not model:
        raise UserError("An endpoint needs the model's name: add --model NAME.")
    if kind == "embedded" and base_url:
        raise UserError("The embedded model runs on this machine. Leave out --base-url.")
    return kind


def make_proposer(
    settings: Settings,
    base_url: str | None,
    files: list[tuple[str, str]],
    reply_tokens: int | None,
    timeout: float | None,
    context: int | None,
) -> Proposer:
    if settings.proposer == "files":
        return FilesProposer(files)
    if settings.proposer == "search":
        return SearchProposer()
    if settings.proposer == "endpoint":
        policy = RetryPolicy(timeout=timeout or RetryPolicy.timeout)
        return EndpointProposer(settings.model or "", base_url, policy, reply_tokens, context)

    return EmbeddedProposer(settings.model, progress, reply_tokens, timeout)
