"""Against `transformers serve` with the small model, which answers a question but cannot follow the protocol."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from scripted_judge import pair, task
from support import settings

from recuse.judging.panel import Panel
from recuse.providers import chat
from recuse.providers.messages import Part, Prompt

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def port(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--device", "cpu", "--dtype", "float32"]
    log, deadline = tmp_path / "server.log", time.monotonic() + 300
    with log.open("w") as output:
        server = subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], stdout=output, stderr=output)
    try:
        while True:
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        yield port
    finally:
        server.kill()
        server.wait()


def test_a_real_local_server(port, tmp_path, monkeypatch):
    monkeypatch.setattr(chat, "MAX_BAD_REPLIES", 1)
    entry = (
        f"provider: compatible, model: {MODEL}, base_url: 'http://127.0.0.1:{port}/v1', max_tokens: 12, temperature: 0"
    )
    chosen = settings(f"judges.own={{{entry}}}", "judging.max_claims=0", "judging.max_cost_usd=0.01")
    with Panel(chosen, tmp_path) as panel:
        asked = Prompt("Answer in one sentence.", (Part("What is the capital of France?"),), permitted=("local",))
        reply = panel.chat(chosen.judges["own"]).say(asked)
        verdict = panel.judge("own").compare(pair("The rent is due.", "It is not.", task(providers=("local",))))
    assert ("Paris" in reply.text, reply.stop) == (True, "done")
    assert reply.usage.input > 10 > reply.usage.output > 0
    assert (verdict.outcome, verdict.cause, verdict.cost_usd) == ("failed", "truncated", 0)
