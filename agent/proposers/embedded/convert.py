"""Writes a SmolLM checkpoint (the Llama layout, in safetensors) as a 4-bit GGUF file, without torch."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

TYPES = gguf.GGMLQuantizationType
ROWS_AT_ONCE = 4096
FAMILIES = {("llama", 49152): "smollm", ("smollm3", 128256): "llama-bpe"}
"""By model type and vocabulary size: llama.cpp's name for how SmolLM2, and SmolLM3, split text."""


def splitter_of(config: dict[str, Any]) -> str | None:
    """None for a model that cannot be converted."""
    family = config.get("model_type", ""), config.get("vocab_size", 0)
    return None if config.get("rope_scaling") else FAMILIES.get(family)


def convert(checkpoint: Path, target: Path) -> None:
    config = _json(checkpoint / "config.json")
    writer = gguf.GGUFWriter(target, config["model_type"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_shape(writer, config)
    _add_vocabulary(writer, checkpoint, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for source, bits in chain.from_iterable(map(_tensors, sorted(checkpoint.glob("model*.safetensors")))):
        name = names.get_name(source, try_suffixes=(".weight",))
        if name is None:
            raise ValueError(f"it has an unknown tensor, {source}")
        if count := heads.get(source.split(".")[-2]):
            # llama.cpp rotates neighbouring rows together, where the checkpoint pairs a head's two halves.
            bits = bits.reshape(count, 2, -1, bits.shape[1]).swapaxes(1, 2).reshape(bits.shape)
        if bits.ndim == 1:
            writer.add_tensor(name, _floats(bits))
            continue
        # The embedding is the output layer too, where four bits cost the most accuracy.
        kind = TYPES.Q4_0 if name.startswith("blk.") else TYPES.Q8_0
        slabs = np.split(bits, range(ROWS_AT_ONCE, len(bits), ROWS_AT_ONCE))
        writer.add_tensor(name, np.vstack([gguf.quantize(_floats(s), kind) for s in slabs]), raw_dtype=kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _floats(bits: NDArray[np.uint16]) -> NDArray[np.float32]:
    """A bfloat16 is the upper half of a float32."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


def _tensors(path: Path) -> Iterator[tuple[str, NDArray[np.uint16]]]:
    """Read by hand, because the safetensors package has no bfloat16 for NumPy."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        base = file.tell()
        for name, entry in header.items():
            if entry["dtype"] != "BF16":
                raise ValueError(f"its weights are {entry['dtype']}, not BF16")
            start, end = entry["data_offsets"]
            file.seek(base + start)
            yield name, np.frombuffer(file.read(end - start), "<u2").reshape(entry["shape"])


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_vocabulary(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any]) -> None:
    tokenizer = _json(checkpoint / "tokenizer.json")
    added = tokenizer["added_tokens"]
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(vocabulary, key=vocabulary.get)
    kinds = {
        t["content"]: gguf.TokenType.CONTROL if t["special"] else gguf.TokenType.USER_DEFINED for t in added
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(str(splitter_of(config)))
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    template = _json(checkpoint / "tokenizer_config.json").get("chat_template")
    writer.add_chat_template(template or (checkpoint / "chat_template.jinja").read_text("utf-8"))
