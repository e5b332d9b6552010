"""Finds the embedded model's GGUF file: the user's own, a cached one, or one made from a download."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

lazy import huggingface_hub as hub
lazy from huggingface_hub import constants
lazy from huggingface_hub.utils import disable_progress_bars

from agent.errors import UserError
from agent.proposers.endpoint.proxies import proxies_for
from sandbox.cache import cached
lazy from agent.proposers.embedded.convert import convert, splitter_of

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FILES = [
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "model*.safetensors",
]
ALTERNATIVES = "use a GGUF file (--model FILE.gguf), or --proposer search, which needs no model"

Notify = Callable[[str], None]


def own_file(model: str) -> Path | None:
    """The GGUF file that `model` names, or None if it is a Hugging Face name."""
    path = Path(model).expanduser()
    if path.suffix.lower() != ".gguf" and not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            if file.read(4) == b"GGUF":
                return path.resolve()
    except OSError as error:
        raise UserError(f"Cannot read {model}: {error.strerror}. Check the path given to --model.") from None
    raise UserError(f"{model} is not a GGUF file. Give --model a whole GGUF file, or leave it out.")


def cached_file(name: str, notify: Notify) -> Path:
    file = f"models/{quote(name.replace('/', '--'), safe='')}-Q4_0.gguf"
    return cached(file, partial(_build, name, notify), Path.exists, notify)


def _build(name: str, notify: Notify, target: Path) -> None:
    checkpoint = _checkpoint(name, notify)
    notify(f"Converting {name} to 4 bits, once, into {target.parent}.")
    try:
        convert(checkpoint, target)
    except (ValueError, KeyError) as error:
        raise UserError(
            f"Cannot convert {name}: {error}. Delete {checkpoint} to download it again, {ALTERNATIVES}."
        ) from None


def _checkpoint(name: str, notify: Notify) -> Path:
    # A timeout that is set to mean "never" overflows in the HTTP library.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)

    def fetch(files: list[str], **options: Any) -> Any:
        try:
            with proxies_for(constants.ENDPOINT):
                return hub.snapshot_download(name, allow_patterns=files, **options)
        except Exception as error:  # The hub's own errors, its HTTP library's, and the disk's.
            words = re.sub(r"(?<=//)\S+@", "", str(error))  # A proxy's password.
            cause = words.strip().partition("\n")[0][:200].rstrip(".")
            raise UserError(
                f"Could not download {name} from Hugging Face ({cause}). "
                f"Check the name, the network, any proxy and the free disk space; or {ALTERNATIVES}."
            ) from None

    try:
        found = hub.try_to_load_from_cache(name, "config.json")
    except ValueError:
        raise UserError(f"{name} is neither a GGUF file nor a Hugging Face name. Check --model.") from None
    if isinstance(found, str) and _is_whole(Path(found).parent):
        return _supported(name, Path(found).parent)
    with disable_progress_bars():
        planned = fetch(FILES, dry_run=True)
    megabytes = sum(file.file_size or 0 for file in planned if file.will_download) / 1e6
    amount = f"{megabytes / 1000:.1f} GB" if megabytes >= 1000 else f"{megabytes:.0f} MB"
    notify(
        f"The embedded model, {name}, needs a one-time download of {amount}. --proposer search needs none."
    )
    _supported(name, Path(fetch(["config.json"])))
    return Path(fetch(FILES))


def _supported(name: str, checkpoint: Path) -> Path:
    file = checkpoint / "config.json"
    config = json.loads(file.read_bytes()) if file.exists() else {}
    if not splitter_of(config):
        raise UserError(
            f"Only SmolLM2 and SmolLM3 can be converted, and {name} is neither. Instead, {ALTERNATIVES}."
        )
    return checkpoint


def _is_whole(checkpoint: Path) -> bool:
    """A large model comes in parts, such as `model-00001-of-00002.safetensors`."""
    parts = [part.stem for part in checkpoint.glob(FILES[-1])]
    expected = int(parts[0].partition("-of-")[2] or 1) if parts else 1
    return len(parts) == expected and all((checkpoint / file).exists() for file in FILES[:3])
