"""`recuse serve`, with real Prefect and MLflow servers and a tiny model. The tests build on each other's runs."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest
from filelock import FileLock
from pipeline_support import STUDIED, board_of, quick_workspace, write_profile
from support import invoke, program

KEY = "sk-a-key-that-is-kept-in-prefect"
OPERATIONS = {
    "pipeline": 4,
    "refresh": None,
    "notify": ["custom-webhook/missing", "custom-webhook/alerts"],
    "secrets": {"ACME_API_KEY": "acme"},
}
UNENDED = ("Scheduled", "Late", "Pending", "Submitting", "Running")
NEEDS_THE_KEY = f"""
import logging, os, sys
assert os.environ["ACME_API_KEY"].endswith({KEY[-7:]!r})
if "tasks.reporting" in sys.modules:
    logging.getLogger("recuse").error("A traceback holds the key.", exc_info=OSError(os.environ["ACME_API_KEY"]))
"""


def until(find, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(1)
    return found


class Served:
    def __init__(self, workspace):
        command = [Path(sys.executable).with_name("recuse"), "serve", "nightly", "--json"]
        with (workspace.root.parent / "serve.log").open("a") as log:
            self.process = psutil.Popen(
                [*command, "--prefect-port", "0", "--mlflow-port", "0"],
                cwd=workspace.root,
                env=os.environ | {"PREFECT_RUNNER_POLL_FREQUENCY": "2"},
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self.addresses = json.loads(self.process.stdout.readline())
        self.api = httpx.Client(base_url=f"{self.addresses['prefect']}/api", timeout=60)

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
        return self.process.wait(120)

    def post(self, path, **body):
        while (response := self.api.post(path, json=body)).status_code == 503:  # SQLite is busy
            time.sleep(0.5)
        return response.raise_for_status().json() if response.content else None

    def deployment(self, flow="recuse"):
        return self.api.get(f"/deployments/name/{flow}/nightly").raise_for_status().json()["id"]

    def runs(self, *names):
        return self.post("/flow_runs/filter", flow_runs={"state": {"name": {"any_": names}}})

    def next_run(self, name):
        """Lets the schedule fire until a run has started and another has been cancelled, and returns the first."""
        deployment, cancelled = self.deployment(), len(self.runs("Cancelled"))
        self.post(f"/deployments/{deployment}/resume_deployment")
        until(lambda: len(self.runs("Cancelled")) > cancelled or self.runs(name, "Failed", "Crashed"))
        self.post(f"/deployments/{deployment}/pause_deployment")
        until(lambda: all(run["deployment_id"] != deployment for run in self.runs(*UNENDED)))
        assert [run["state"]["message"] for run in self.runs("Failed", "Crashed")] == []
        return next(run for run in self.runs(name) if run["auto_scheduled"])

    def keep_block(self, slug, name, /, **data):
        kind = self.api.get(f"/block_types/slug/{slug}").json()["id"]
        schema = self.post("/block_schemas/filter", block_schemas={"block_type_id": {"any_": [kind]}})[0]["id"]
        self.post("/block_documents/", name=name, data=data, block_type_id=kind, block_schema_id=schema)


@pytest.fixture(scope="module")
def webhook():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", received=received)
        server.shutdown()


@pytest.fixture(scope="module")
def leases(tmp_path_factory, tiny_model):
    workspace = quick_workspace(tmp_path_factory.mktemp("serve"), tiny_model)
    reward = workspace.root / "bad.py"
    reward.write_text(NEEDS_THE_KEY + reward.read_text())
    write_profile(workspace, "nightly", STUDIED, {"operations": OPERATIONS})
    return workspace


@pytest.fixture(scope="module")
def served(leases, webhook):
    with ExitStack() as stack:
        with FileLock(leases.lock_file):  # a run that falls due waits for the blocks
            served = Served(leases)
            stack.callback(served.stop)
            served.keep_block("secret", "acme", value=KEY)
            message = {"subject": "{{subject}}", "body": "{{body}}"}
            served.keep_block("custom-webhook", "alerts", name="alerts", url=webhook.url, json_data=message)
        yield served


@pytest.fixture(scope="module")
def halted(served):
    return served.next_run("Halted")


def test_it_prints_its_addresses_and_schedules_and_both_uis_answer_on_loopback_alone(served):
    assert served.addresses["deployments"] == {
        "recuse/nightly": "every 4 s",
        "recuse-refresh/nightly": "on request",
        "recuse-audit/nightly": "0 7 * * 1 (UTC)",
    }
    for name in ("prefect", "mlflow"):
        assert name in httpx.get(served.addresses[name], follow_redirects=True).text.lower()
    processes = served.process.children(recursive=True)
    listening = {c.laddr.ip for p in processes for c in p.net_connections() if c.status == psutil.CONN_LISTEN}
    assert listening == {"127.0.0.1"}
    asked = served.api.get("/health", headers={"origin": "https://a-page.example"})
    assert "access-control-allow-origin" not in asked.headers
    assert httpx.get(f"{served.addresses['mlflow']}/ajax-api/3.0/mlflow/assistant/config").status_code == 404
    search = f"{served.addresses['mlflow']}/ajax-api/2.0/mlflow/runs/search"
    assert httpx.post(search, json={}, headers={"origin": "https://a-page.example"}).status_code == 403


def test_a_scheduled_run_halts_with_a_report_an_event_and_a_notification(served, halted, webhook):
    assert halted["state_type"] == "FAILED"
    assert halted["state"]["message"].startswith("Halted: gdm was")
    (report,) = served.post("/artifacts/filter", artifacts={"flow_run_id": {"any_": [halted["id"]]}})
    assert "| gdm | -" in report["data"]
    query = {"event": {"name": ["recuse.halted"]}}
    (event,) = until(lambda: served.post("/events/filter", filter=query)["events"])
    assert (event["resource"]["prefect.resource.name"], event["payload"]["halt"]["trigger"]) == ("nightly", "gdm")
    (message,) = webhook.received
    assert message["subject"] == "recuse: nightly is halted"
    assert message["body"].endswith(halted["id"])
    logs = served.post("/logs/filter", logs={"flow_run_id": {"any_": [halted["id"]]}})
    assert any("custom-webhook/missing was not notified" in log["message"] for log in logs)
    assert any("OSError: ***" in log["message"] for log in logs)


def test_runs_that_fell_due_meanwhile_were_cancelled(served, halted):
    assert served.runs("Cancelled")
    assert len(served.runs("Halted")) == 1


def test_the_next_run_is_held(served, halted, webhook):
    held = served.next_run("Held")
    assert "a halt stands" in held["state"]["message"]
    assert served.post("/task_runs/filter", flow_runs={"id": {"any_": [held["id"]]}}) == []
    assert len(webhook.received) == 1


def test_a_run_goes_through_once_the_reward_is_fixed_and_the_halt_cleared(served, halted, leases):
    write_profile(leases, "nightly", {"operations": OPERATIONS})
    program("recuse", "halt", "clear", "--reason", "It pays for right answers now", cwd=leases.root)
    assert served.next_run("Published")["state_type"] == "COMPLETED"
    assert board_of(leases, "nightly")["judged"] > 0
    registered = httpx.get(f"{served.addresses['mlflow']}/api/2.0/mlflow/registered-models/search").json()
    assert [model["name"] for model in registered["registered_models"]] == ["recuse-nightly"]


def test_a_run_from_the_command_line_joins_the_server_and_is_unchanged(served, leases):
    earlier = len(served.runs("Unchanged"))
    assert "Unchanged" in program("recuse", "run", "nightly", cwd=leases.root).stdout
    assert len(served.runs("Unchanged")) == earlier + 1


def test_the_refresh_and_the_audit_run_on_request_and_take_turns(served):
    flows = ("recuse-refresh", "recuse-audit")
    runs = [served.post(f"/deployments/{served.deployment(flow)}/create_flow_run")["id"] for flow in flows]

    def ended():
        found = [served.api.get(f"/flow_runs/{run}").json() for run in runs]
        return all(run["end_time"] for run in found) and [run["state_name"] for run in found]

    assert until(ended) == ["Unchanged", "Passed"]


def test_a_second_server_and_a_port_in_use_are_refused(served, leases, workspace):
    refused = program("recuse", "serve", cwd=leases.root, status=1)
    assert served.addresses["prefect"] in refused.stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = invoke("serve", "--json", "--prefect-port", taken.getsockname()[1])
    assert (refused.exit_code, "--prefect-port" in json.loads(refused.stdout)["error"]) == (2, True)


def test_halted_and_held_runs_print_no_traceback(served, leases):
    log = (leases.root.parent / "serve.log").read_text()
    assert ("in state Halted" in log, "in state Held" in log) == (True, True)
    assert ("Traceback (most" in log, "unexpected exception" in log) == (False, False)


def test_it_stops_cleanly_and_the_key_is_in_no_file(served, leases):
    processes = served.process.children(recursive=True)
    assert (served.stop(), served.process.stdout.read()) == (0, b"")
    assert [p for p in psutil.wait_procs(processes, 5)[1] if p.status() != psutil.STATUS_ZOMBIE] == []
    files = [path for path in leases.root.parent.rglob("*") if path.is_file()]
    assert [path for path in files if KEY.encode() in path.read_bytes()] == []
