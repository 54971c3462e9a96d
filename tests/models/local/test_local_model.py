"""The child process and the hub, against a loopback stand-in; and under `make test-model`, the real model."""

import json
import struct
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import gguf
import numpy as np
import pytest

from tenfold import Progress, Tenfold
from tenfold.demo.shop import QUESTION, build_demo

WIDTH = 64


def write_checkpoint(folder):
    """A SmolLM of one layer with random weights. It runs, and says nothing of sense."""
    alphabet = [chr(code) for code in (*range(33, 127), *range(161, 173), *range(174, 324))]  # a token a byte
    vocabulary = {text: number for number, text in enumerate([*alphabet, "ab"])}
    added = [{"id": 257 + n, "content": text, "special": True} for n, text in enumerate(["<|im_start|>", "<|im_end|>"])]
    config = {"model_type": "llama", "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1}
    config |= {"num_attention_heads": 2, "num_key_value_heads": 2, "max_position_embeddings": 8192}
    config |= {"rms_norm_eps": 1e-5, "rope_theta": 1e4, "vocab_size": 260, "bos_token_id": 257, "eos_token_id": 258}
    matrices = [*(f"self_attn.{each}" for each in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"]
    shapes = {f"layers.0.{name}_proj": (WIDTH, WIDTH) for name in matrices} | {"embed_tokens": (260, WIDTH)}
    shapes |= dict.fromkeys(["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"], (WIDTH,))
    header, data, weights = {}, b"", {}
    for name, shape in shapes.items():
        weights[name] = np.random.default_rng(len(data)).normal(size=shape).astype(np.float32)
        halves = (weights[name].view(np.uint32) >> 16).astype("<u2").tobytes()
        header[f"model.{name}.weight"] = {
            "dtype": "BF16",
            "shape": shape,
            "data_offsets": [len(data), len(data + halves)],
        }
        data += halves
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = {"model": {"vocab": vocabulary, "merges": [["a", "b"]]}, "added_tokens": added}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return weights


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Returns a function that publishes a repository, given one that fills its folder."""

    class Handler(SimpleHTTPRequestHandler):
        def end_headers(self):
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", f'"{abs(hash(self.path))}"')
            super().end_headers()

        def log_message(self, *_):
            pass

    root = tmp_path / "hub"
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def publish(name, fill):
        (folder := root / name / "resolve/main").mkdir(parents=True)
        filled = fill(folder)
        (info := root / "api/models" / name).parent.mkdir(parents=True, exist_ok=True)
        info.write_text(json.dumps({"id": name, "siblings": [{"rfilename": file.name} for file in folder.iterdir()]}))
        return filled

    yield publish
    server.shutdown()
    server.server_close()


async def ask(tmp_path, model):
    (tmp_path / "tenfold.toml").write_text("[model_options]\nmax_tokens = 4\n[limits]\nsteps = 1")
    async with Tenfold(model=model) as app:
        *events, answer = [event async for event in app.session().stream("Hello")]
        child = app._runtime.models.main.model.model._process
    assert child is None or child.returncode is not None
    return [event for event in events if isinstance(event, Progress)], answer


async def test_a_checkpoint_is_announced_downloaded_converted_and_served_once(hub, tmp_path):
    weights = hub("HuggingFaceTB/SmolLM3-3B", write_checkpoint)
    progress, answer = await ask(tmp_path, None)
    assert progress[0].text.startswith("Downloading HuggingFaceTB/SmolLM3-3B (0.0 GB)")
    assert {"Downloading model.safetensors", "Converting"} <= {
        each.text for each in progress if each.done == each.total
    }
    assert answer.usage.input > 100, answer

    [file] = [each for each in (tmp_path / "cache/tenfold/models").iterdir() if each.suffix != ".lock"]
    query = next(each for each in gguf.GGUFReader(file).tensors if each.name == "blk.0.attn_q.weight")
    rotary_pairs = weights["layers.0.self_attn.q_proj"][[0, 16, 1, 17]]
    assert np.allclose(gguf.dequantize(query.data, query.tensor_type)[:4], rotary_pairs, atol=0.45)

    progress, _ = await ask(tmp_path, None)
    assert not any(each.text.startswith("Downloading") for each in progress)

    hub("ggml-org/SmolLM3-3B-GGUF", lambda folder: file.rename(folder / "SmolLM3-Q4_K_M.gguf"))
    progress, answer = await ask(tmp_path, None)
    assert progress[0].text.startswith("Downloading ggml-org/SmolLM3-3B-GGUF")
    assert answer.usage.input > 100
    assert not any(each.text == "Converting" for each in progress)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nobody/nothing", "Could not download nobody/nothing"),
        ("someone/other", "has no GGUF file"),
        ("./missing.gguf", "no model file"),
        ("tenfold.toml", "not a GGUF"),
    ],
)
async def test_a_model_that_cannot_be_had_says_why(hub, tmp_path, name, cause):
    hub("someone/other", write_checkpoint)
    _, answer = await ask(tmp_path, f"local:{name}")
    assert answer.status == "failed"
    assert cause in answer.reason


@pytest.mark.model
@pytest.mark.timeout(1800)
def test_the_real_model_answers_the_demo_and_most_other_questions(tmp_path):
    tuning = Path(__file__).parents[3] / "benchmarks/questions/tuning.jsonl"
    demo = {"question": QUESTION, "sql": "SELECT count(*) FROM customers GROUP BY city ORDER BY 1 DESC LIMIT 3"}
    Path("q.jsonl").write_text(f"{json.dumps(demo | {'kind': 'demo'})}\n{tuning.read_text('utf-8')}", "utf-8")
    command = [sys.executable, "-m", "tenfold", "eval", "q.jsonl", "--json", "--config", build_demo(tmp_path / "shop")]
    accuracy = {each["kind"]: each["accuracy"] for each in json.loads(subprocess.check_output(command))}
    assert accuracy["demo"] == 1
    assert accuracy["all"] > 0.6
