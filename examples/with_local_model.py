"""A real language model against `greedy`, served on this machine by llama.cpp's `llama-server`.

Its answers are constrained to the legal moves. If it is stopped, the same command goes on.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from alchemy_agents import evaluate
from alchemy_agents.interop.llm import LanguageModel

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MARKET = {"cards": "market", "offers": "pairs", "max_rounds": 200}
TABLES = {"duel": ("duel", 1, {}), "market": ("opus", 3, MARKET)}  # the game, rivals and options
FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")


def write_gguf(folder, path):
    """The model's weights in llama.cpp's format, at 4 bits each and 8 for the embeddings."""
    config, tokenizer, chat = (json.loads((folder / name).read_text("utf-8")) for name in FILES)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    ids, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, tensor in load_file(folder / "model.safetensors").items():
        weights, target = tensor.float().numpy(), names.get_name(name, try_suffixes=(".weight",))
        if "q_proj" in name or "k_proj" in name:
            # The rotary embedding pairs a head's two halves here, and neighbouring rows in llama.cpp.
            weights = weights.reshape(-1, 2, half_head, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        if weights.ndim == 1:
            writer.add_tensor(target, weights)
        else:
            kind = gguf.GGMLQuantizationType["Q8_0" if "embed" in name else "Q4_0"]
            writer.add_tensor(target, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def serve(weights):
    """Start the server, and return it once it listens. It has a slot for each seat, which keeps that seat's rules."""
    command = ["llama-server", "--model", weights, "--alias", MODEL, "--host", "127.0.0.1", "--port", args.port]
    command += ["--offline", "--ctx-size", 4 * 3072, "--parallel", 4, "--cache-ram", 0, "--threads", args.threads]
    log = weights.with_suffix(".log")
    with log.open("w") as output:
        server = subprocess.Popen(map(str, command), stdout=output, stderr=output)
    while "listening on" not in log.read_text("utf-8"):
        if server.poll() is not None:
            sys.exit(f"llama-server stopped:\n{log.read_text('utf-8')[-2000:]}")
        time.sleep(0.5)
    return server


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--game", choices=TABLES, default="market")
parser.add_argument("--games", type=int, default=20)
parser.add_argument("--tokens", type=int, default=64, help="at most, in a reply")
parser.add_argument("--threads", type=int, default=1, help="of the server")
parser.add_argument("--port", type=int, default=18080)
parser.add_argument("--out", type=Path, default=Path("runs", "local-model"))
args = parser.parse_args()
if shutil.which("llama-server") is None:
    sys.exit("llama-server is not on the PATH; install llama.cpp, for example from conda-forge")
if (args.out / f"{args.game}.csv").exists():
    sys.exit(f"{args.out} holds a finished match of {args.game}; name a new folder with --out")

settings = {"constrained": True, "temperature": 0, "max_tokens": args.tokens, "concurrency": 1}
model = LanguageModel(MODEL, url=f"http://127.0.0.1:{args.port}/v1", **settings)
game, rivals, options = TABLES[args.game]
with tempfile.TemporaryDirectory() as scratch:
    weights = Path(scratch, "model.gguf")
    write_gguf(Path(snapshot_download(MODEL, allow_patterns=[*FILES, "model.safetensors"])), weights)
    server = serve(weights)
    try:
        record = args.out / f"{args.game}.jsonl"
        result = evaluate(game, [model, *["greedy-v0"] * rivals], args.games, record=record, **options)
    finally:
        server.terminate()
        server.wait()
result.summary().to_csv(args.out / f"{args.game}.csv", index=False)
print(f"{result}\nThe summary, records and transcripts are in {args.out}")
