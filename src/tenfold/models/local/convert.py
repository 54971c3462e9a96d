"""Turn a SmolLM checkpoint into a GGUF file with numpy alone, for hubs that offer no ready one."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from tenfold.errors import TenfoldError

# The checkpoint's model type, and llama.cpp's names for its architecture and its pre-tokenizer.
FAMILIES = {
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "llama-bpe"),
    "llama": (gguf.MODEL_ARCH.LLAMA, "smollm"),
}
ROWS_AT_ONCE = 512

Weights = NDArray[np.uint16]


def convert(files: dict[str, Path], target: Path, report: Callable[[int, int], None]) -> None:
    """Write the checkpoint in `files` (by name) to `target`, at four bits a weight."""
    config = json.loads(files["config.json"].read_bytes())
    if config["model_type"] not in FAMILIES:
        raise TenfoldError(f"A {config['model_type']} checkpoint cannot be converted. Name a GGUF file.")
    architecture, pre_tokenizer = FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    _describe_network(writer, config)
    _describe_tokenizer(writer, config, json.loads(files["tokenizer.json"].read_bytes()))
    writer.add_tokenizer_pre(pre_tokenizer)

    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    shards = [path for name, path in sorted(files.items()) if name.endswith(".safetensors")]
    tensors = [tensor for shard in shards for tensor in _tensors(shard)]
    done, total = 0, sum(weights.nbytes for _, weights in tensors)
    for source, weights in tensors:
        name = names.get_name(source, try_suffixes=(".weight",))
        if name is None:
            raise TenfoldError(f"The checkpoint has a tensor that GGUF has no name for: {source}.")
        _add_tensor(writer, name, weights, config)
        done += weights.nbytes
        report(done, total)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(float(config["rope_theta"]))


def _describe_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    size = config["vocab_size"]
    texts = [f"<unused {number}>" for number in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for text, number in tokenizer["model"]["vocab"].items():
        texts[number], kinds[number] = text, gguf.TokenType.NORMAL
    for token in tokenizer["added_tokens"]:
        texts[token["id"]] = token["content"]
        kinds[token["id"]] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    merges = [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    writer.add_vocab_size(size)
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges(merges)
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def _tensors(shard: Path) -> Iterator[tuple[str, Weights]]:
    """Map a safetensors file: eight bytes of length, a JSON header, then the data."""
    with shard.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_start = file.tell()
    header.pop("__metadata__", None)
    for name, tensor in header.items():
        if tensor["dtype"] != "BF16":
            raise TenfoldError(f"Only BF16 checkpoints can be converted, and {name} is {tensor['dtype']}.")
        offset = data_start + tensor["data_offsets"][0]
        yield name, np.memmap(shard, np.uint16, "r", offset, tuple(tensor["shape"]))


def _add_tensor(writer: gguf.GGUFWriter, name: str, weights: Weights, config: dict[str, Any]) -> None:
    if weights.ndim == 1:
        writer.add_tensor(name, _widen(weights))
        return
    if name.endswith(("attn_q.weight", "attn_k.weight")):
        weights = _pair_rotary_rows(weights, config["hidden_size"] // config["num_attention_heads"])
    # The embedding doubles as the output layer, where four bits cost the most accuracy.
    kind = gguf.GGMLQuantizationType["Q8_0" if name == "token_embd.weight" else "Q4_0"]
    blocks = np.array_split(weights, max(1, len(weights) // ROWS_AT_ONCE))
    writer.add_tensor(name, np.vstack([gguf.quantize(_widen(rows), kind) for rows in blocks]), raw_dtype=kind)


def _pair_rotary_rows(weights: Weights, head_size: int) -> Weights:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    within_head = np.arange(head_size).reshape(2, -1).T.ravel()
    heads = np.arange(0, len(weights), head_size)
    paired: Weights = weights[np.add.outer(heads, within_head).ravel()]
    return paired


def _widen(weights: Weights) -> NDArray[np.float32]:
    """A bfloat16 is the upper half of a float32."""
    return np.left_shift(np.asarray(weights, np.uint32), 16).view(np.float32)
