"""A real language model against `random`, served on this machine by llama.cpp's `llama-server`."""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gguf
import openai
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from alchemy_agents import evaluate

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TABLES = {"duel": ("duel", 1, {}), "market": ("opus", 3, {"cards": "market"})}  # the game, rivals and options
FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")


def write_gguf(folder, path):
    """The model's weights in llama.cpp's format, at 8 bits each."""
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
    half_head, eight_bits = config["hidden_size"] // config["num_attention_heads"] // 2, gguf.GGMLQuantizationType.Q8_0
    for name, tensor in load_file(folder / "model.safetensors").items():
        weights, target = tensor.float().numpy(), names.get_name(name, try_suffixes=(".weight",))
        if "q_proj" in name or "k_proj" in name:
            # The rotary embedding pairs a head's two halves here, and neighbouring rows in llama.cpp.
            weights = weights.reshape(-1, 2, half_head, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        if weights.ndim == 1:
            writer.add_tensor(target, weights)
        else:
            writer.add_tensor(target, gguf.quantize(weights, eight_bits), raw_dtype=eight_bits)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def serve(weights, log):
    """Start the server, and point OPENAI_BASE_URL at it once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = ["llama-server", "--model", weights, "--alias", MODEL, "--host", "127.0.0.1", "--port", port, "--offline"]
    command += ["--ctx-size", 4096, "--parallel", 1, "--n-predict", args.tokens, "--seed", 0]
    with log.open("w") as output:
        server = subprocess.Popen(map(str, [*command, "--threads", args.threads]), stdout=output, stderr=output)
    os.environ.update(OPENAI_BASE_URL=f"http://127.0.0.1:{port}/v1", OPENAI_API_KEY="none")
    while server.poll() is None:
        try:
            question = [{"role": "user", "content": "What is the capital of France?"}]
            answer = openai.OpenAI().chat.completions.create(model=MODEL, messages=question, temperature=0)
        except (openai.APIConnectionError, openai.InternalServerError):
            time.sleep(1)
        else:
            print(f"Asked for the capital of France, it says: {answer.choices[0].message.content}", flush=True)
            return server
    sys.exit(f"llama-server stopped:\n{log.read_text()[-2000:]}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--game", choices=TABLES, default="duel")
parser.add_argument("--games", type=int, default=2)
parser.add_argument("--tokens", type=int, default=48, help="at most, in a reply")
parser.add_argument("--threads", type=int, default=1, help="of the server")
parser.add_argument("--out", type=Path, default=Path("runs", f"llm-{time.strftime('%Y%m%d-%H%M%S')}"))
args = parser.parse_args()
if shutil.which("llama-server") is None:
    sys.exit("llama-server is not on the PATH; install llama.cpp, for example from conda-forge")

with tempfile.TemporaryDirectory() as scratch:
    weights = Path(scratch, "model.gguf")
    write_gguf(Path(snapshot_download(MODEL, allow_patterns=[*FILES, "model.safetensors"])), weights)
    server = serve(weights, Path(scratch, "server.log"))
    try:
        game, rivals, options = TABLES[args.game]
        agents = [f"llm:{MODEL}", *["random"] * rivals]
        print(evaluate(game, agents, args.games, record=args.out / f"{args.game}.jsonl", **options))
    finally:
        server.terminate()
        server.wait()
print(f"The records and transcripts are in {args.out}")
