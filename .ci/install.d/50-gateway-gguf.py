"""Converts a dense Granite 4.0 checkpoint for llama.cpp: python 50-gateway-gguf.py FOLDER OUT.gguf"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np


def describe_model(out: gguf.GGUFWriter, config: dict) -> None:
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_feed_forward_length(config["shared_intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_attention_scale(config["attention_multiplier"])
    out.add_embedding_scale(config["embedding_multiplier"])
    out.add_residual_scale(config["residual_multiplier"])
    out.add_logit_scale(config["logits_scaling"])


def describe_tokens(out: gguf.GGUFWriter, config: dict, tokenizer: dict) -> None:
    vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    added = {t["content"]: gguf.TokenType.CONTROL if t["special"] else gguf.TokenType.USER_DEFINED for t in tokenizer["added_tokens"]}
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("dbrx")  # llama.cpp's name for this way of splitting words
    out.add_token_list(tokens)
    out.add_token_types([added.get(t, gguf.TokenType.NORMAL) for t in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)


def add_tensors(out: gguf.GGUFWriter, config: dict, path: Path) -> None:
    file = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(file[:8].tobytes(), "little")
    index = json.loads(file[8:start].tobytes())
    index.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GRANITE, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    def add(name: str, data: np.ndarray) -> None:
        kind = gguf.GGMLQuantizationType.Q8_0 if data.ndim == 2 else gguf.GGMLQuantizationType.F32
        out.add_tensor(names.get_name(name, try_suffixes=(".weight",)), gguf.quantize(data, kind), raw_dtype=kind)

    for name, info in index.items():
        assert info["dtype"] == "BF16", name
        begin, end = info["data_offsets"]
        data = (file[start + begin : start + end].view(np.uint16).astype(np.uint32) << 16).view(np.float32).reshape(info["shape"])
        if n := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, not halves
            data = data.reshape(n, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        if "input_linear" in name:  # two matrices, one above the other
            for part, half in zip(("gate_proj", "up_proj"), np.split(data, 2)):
                add(name.replace("shared_mlp.input_linear", "mlp." + part), half)
        else:
            add(name.replace("shared_mlp.output_linear", "mlp.down_proj"), data)


def main(folder: Path, target: str) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    out = gguf.GGUFWriter(target, "granite", use_temp_file=True)
    describe_model(out, config)
    describe_tokens(out, config, json.loads((folder / "tokenizer.json").read_bytes()))
    out.add_chat_template((folder / "chat_template.jinja").read_text(encoding="utf-8"))
    add_tensors(out, config, folder / "model.safetensors")
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
