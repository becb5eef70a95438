import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import postgres
import pytest
from fake_providers import KEY, KEY_VARIABLE, FakeProvider, Raw
from scripted_judge import lawyer, scores, step
from support import invoke, settings

from recuse.doctor.servers import servers
from recuse.store.server import VARIABLE


@pytest.fixture
def doctor(workspace, tiny_model):
    def doctor(*arguments, status=0, **settings):
        given = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
        model = [f"--set=model.name={tiny_model}", "--set=model.dtype=float32"]
        done = invoke("doctor", "--json", *model, *given, *arguments)
        assert done.exit_code == status, done.output
        assert KEY not in done.output
        assert "s3cret" not in done.output
        checks = json.loads(done.stdout)["checks"]
        assert all(check["fix"] for check in checks if check["status"] != "ok")
        return {check["name"]: SimpleNamespace(**check) for check in checks}

    return doctor


def failures(checks):
    return {name for name, check in checks.items() if check.status == "failed"}


def test_a_new_workspace_passes_without_a_connection(doctor, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("It made a connection."))
    checks = doctor()
    assert {"keys", "devices", "memory", "disk", "database", "MLflow", "Prefect", "remotes"} <= checks.keys()
    assert "Failed: 0." in invoke("doctor").stdout


def test_servers_are_waited_for_together(monkeypatch):
    both_asked = threading.Barrier(2, timeout=60)
    for check in ("_mlflow", "_prefect"):
        monkeypatch.setattr(f"recuse.doctor.servers.{check}", lambda: str(both_asked.wait()))
    assert [check.status for check in servers(settings(), None)] == ["ok"] * 3


def test_each_fault_is_found_with_its_fix_and_no_secret(doctor, workspace, monkeypatch):
    closed = f"127.0.0.1:{postgres.free_port()}"
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("GEMINI_API_KEY", "s3cret\nkey")
    monkeypatch.setenv(VARIABLE, f"postgresql://team:s3cret@{closed}/recuse")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://team:s3cret@{closed}")
    monkeypatch.setenv("PREFECT_API_URL", f"http://team:s3cret@{closed}/api")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**8))
    with (workspace.root / ".dvc/config").open("a") as config:
        config.write(f"['remote \"team\"']\n    url = http://{closed}\n    password = s3cret\n")
    judges = {name: {"provider": name, "model": "m", "base_url": f"http://{closed}"} for name in ("openai", "gemini")}
    done = invoke("doctor", "--set", f"judges={json.dumps(judges)}", "--set", "launch.require_gpu=true")
    assert done.exit_code == 1
    assert "s3cret" not in done.output
    found = {line[9:].split("  ")[0] for line in done.stdout.splitlines() if line.startswith("failed")}
    servers = {"database", "MLflow", "Prefect", "judges.openai.base_url", "judges.gemini.base_url", "remote team"}
    assert found - {"devices"} == {"OPENAI_API_KEY", "GEMINI_API_KEY", "disk", "model cache", *servers}
    assert "Fix: export OPENAI_API_KEY=KEY" in done.stdout
    assert ".dvc/config, which git tracks, holds password" in done.stdout


def test_a_server_that_refuses_the_credentials_and_a_damaged_database_fail(doctor, workspace, monkeypatch):
    class Guarded(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200 if self.headers["authorization"] == "Bearer right-s3cret" else 401)
            self.end_headers()
            self.wfile.write(b'[{"name": "recuse-gpu", "status": "NOT_READY"}]')

    (workspace.state / "recuse.db").write_text("Not a database." * 100)
    with HTTPServer(("127.0.0.1", 0), Guarded) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("MLFLOW_TRACKING_URI", "PREFECT_API_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "wrong-s3cret")
        monkeypatch.setenv("PREFECT_API_KEY", "right-s3cret")
        checks = doctor(status=1)
        server.shutdown()
    assert failures(checks) == {"MLflow", "database"}
    assert "401 Unauthorized" in checks["MLflow"].detail
    assert checks["Prefect"].fix == "prefect worker start -p recuse-gpu"


def test_live_trains_resumes_and_asks_each_judge_within_the_cap(doctor, workspace):
    def script(call):
        if call.provider == "gemini":
            return Raw(401, {"error": {"message": f"The key {KEY} is wrong."}})
        return scores(call, "neither") if step(call) == "scoring" else lawyer(call)

    with FakeProvider(script) as server:
        judges = {
            "embedded": None,
            "sound": server.settings("anthropic"),
            "denied": server.settings("gemini"),
            "dear": server.settings("openai", price={"input": 1e6, "output": 1e6}),
            "unpriced": server.settings("azure", model="own-deployment"),
        }
        train = {"prompts_per_step": 2, "num_generations": 4}
        checks = doctor("--live", status=1, judges=judges, train=train, prompt={"max_new_tokens": 6})
    assert checks["training"].status == "ok"
    assert "resume from step 1" in checks["training"].detail
    assert checks[KEY_VARIABLE].status == checks["verdict of sound"].status == "ok"
    assert failures(checks) == {"verdict of denied", "verdict of dear", "verdict of unpriced"}
    assert "The cap of $2.00 is reached" in checks["verdict of dear"].detail
    assert {call.provider for call in server.calls} == {"anthropic", "gemini"}
    assert not list(workspace.state.glob("doctor-*"))
