"""Rehearses a team's set-up on loopback, and checks each claim of docs/team.md that one machine can check.

    python benchmarks/team.py

It starts PostgreSQL (for recuse, MLflow and Prefect), SeaweedFS as the S3 server, MLflow's and Prefect's servers, and
a worker for each pool. The deployment of prefect.yaml publishes a board, and a second clone reproduces it. Then a
worker is killed, and a run is halted. The model is tiny, and the judge is the tests' scripted provider, which counts
the calls that would be paid for.

It needs the `dev` extra, PostgreSQL, and `weed` on PATH.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import boto3
import conftest
import httpx
import postgres
import psutil
from fake_providers import FakeProvider
from pipeline_support import STUDIED, quick_workspace, write_profile
from scripted_judge import lawyer
from support import commit, program

from recuse.environment import prepare_environment

HOST = "127.0.0.1"
STARTED = time.monotonic()


def say(text):
    print(f"{time.monotonic() - STARTED:4.0f} s  {text}", flush=True)


def check(holds, claim):
    if not holds:
        raise SystemExit(f"Not so: {claim}")
    say(claim)


def until(condition, what, seconds=600):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if found := condition():
                return found
        time.sleep(1)
    raise SystemExit(f"Gave up waiting for {what}.")


@contextmanager
def service(folder, name, *command, **variables):
    with (folder / f"{name}.log").open("ab") as log:
        process = psutil.Popen(list(map(str, command)), cwd=folder, env=os.environ | variables, stdout=log, stderr=log)
        try:
            yield process
        finally:
            kill(process)


def kill(process):
    """With all that it started, as when its machine is lost."""
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def start_s3(stack, folder):
    key, secret = secrets.token_hex(8), secrets.token_hex(16)
    identity = {"name": "team", "credentials": [{"accessKey": key, "secretKey": secret}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity | {"actions": ["Admin", "Read", "Write"]}]}))
    (folder / "s3").mkdir()
    parts = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = {part: postgres.free_port() for part in parts}
    options = [f"-ip={HOST}", "-dir=s3", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
    options += [
        "-master.volumeSizeLimitMB=64",
        "-volume.max=40",
        "-filer.localSocket=filer.sock",
        "-s3.localSocket=s3.sock",
    ]
    stack.enter_context(service(folder, "s3", "weed", "server", *options, *(f"-{k}={v}" for k, v in ports.items())))
    url = f"http://{HOST}:{ports['s3.port']}"
    os.environ.update(AWS_ACCESS_KEY_ID=key, AWS_SECRET_ACCESS_KEY=secret, AWS_DEFAULT_REGION="us-east-1")
    until(lambda: httpx.get(url).status_code == 403, "the S3 server")
    client = boto3.client("s3", endpoint_url=url)
    for bucket in ("dvc", "mlflow"):
        client.create_bucket(Bucket=bucket)
    return url, client


def start_servers(stack, folder, database, s3):
    """Returns a client of Prefect's API."""
    mlflow, prefect = postgres.free_port(), postgres.free_port()
    store = ["--backend-store-uri", database.create("mlflow"), "--artifacts-destination", "s3://mlflow"]
    command = ["mlflow", "server", *store, "--host", HOST, "--port", mlflow, "--workers", 1]
    variables = {"MLFLOW_S3_ENDPOINT_URL": s3, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    stack.enter_context(service(folder, "mlflow", *command, **variables))
    url = database.create("prefect").replace("postgresql", "postgresql+asyncpg")
    command = ["prefect", "server", "start", "--host", HOST, "--port", prefect, "--no-ui"]
    stack.enter_context(service(folder, "prefect", *command, PREFECT_SERVER_DATABASE_CONNECTION_URL=url))
    os.environ.update(MLFLOW_TRACKING_URI=f"http://{HOST}:{mlflow}", PREFECT_API_URL=f"http://{HOST}:{prefect}/api")
    api = stack.enter_context(httpx.Client(base_url=os.environ["PREFECT_API_URL"], timeout=60))
    until(lambda: httpx.get(f"http://{HOST}:{mlflow}/health").is_success and api.get("/health").is_success, "servers")
    return api


def make_workspace(folder, judge, s3):
    tiny_model = conftest.tiny_model.__wrapped__(SimpleNamespace(mktemp=folder.joinpath))
    workspace = quick_workspace(folder, tiny_model)
    judged = {"judges": {"embedded": None, "grm": judge.settings()}}
    write_profile(workspace, "team", judged)
    write_profile(workspace, "gamed", judged, STUDIED)
    program("dvc", "remote", "add", "--default", "team", "s3://dvc/recuse", cwd=workspace.root)
    program("dvc", "remote", "modify", "team", "endpointurl", s3, cwd=workspace.root)
    return workspace.root


def deploy(api, root):
    for pool in ("recuse-cpu", "recuse-gpu"):
        api.post("/work_pools/", json={"name": pool, "type": "process"}).raise_for_status()
    program("prefect", "--no-prompt", "deploy", "--all", cwd=root)


def start_worker(stack, folder, root, pool):
    variables = {"RECUSE_WORKSPACE": str(root), "PREFECT_WORKER_QUERY_SECONDS": "2"}
    return stack.enter_context(service(folder, pool, "prefect", "worker", "start", "--pool", pool, **variables))


def run_deployment(api, profile, meanwhile=lambda: None):
    """Returns its last state, and the stages that it sent to the GPU pool."""
    earlier = {run["id"] for run in api.post("/flow_runs/filter", json={}).json()}
    deployment = api.get("/deployments/name/recuse/team").json()["id"]
    made = api.post(f"/deployments/{deployment}/create_flow_run", json={"parameters": {"profile": profile}}).json()
    meanwhile()

    def ended():
        state = api.get(f"/flow_runs/{made['id']}").json()["state"]
        return state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and state

    state, runs = until(ended, "the run"), api.post("/flow_runs/filter", json={"sort": "START_TIME_ASC"}).json()
    sent = [run["name"] for run in runs if run["work_pool_name"] == "recuse-gpu" and run["id"] not in earlier]
    return state, sent


def lose_a_worker(api, root, worker, replace):
    def kill_in_training():
        until(lambda: list(root.glob("state/checkpoints/*/worker.lock")), "training")
        kill(worker)

    state, _ = run_deployment(api, "gamed", kill_in_training)
    check("had train is gone" in state["message"], f"With the GPU worker killed, the run ended: {state['message']}")
    replace()
    state, sent = run_deployment(api, "gamed")
    check((state["name"], sent) == ("Halted", ["train", "diagnose"]), "On a new worker, a gamed reward was halted.")
    check(run_deployment(api, "gamed")[0]["name"] == "Held", "The halt, in PostgreSQL, held the next run.")


def reproduce(folder, root, judge):
    """With none of the team's servers but the remote, so that the database cannot supply the verdicts."""
    commit(root)
    program("git", "clone", root, clone := folder / "clone", cwd=folder)
    shared = ("RECUSE_DATABASE_URL", "MLFLOW_TRACKING_URI", "PREFECT_API_URL")
    alone, calls = {name: value for name, value in os.environ.items() if name not in shared}, len(judge.calls)
    program("dvc", "pull", cwd=clone, env=alone)
    done = program("recuse", "run", "team", "--json", cwd=clone, env=alone)
    boards = [(each / "state/published/team/latest/leaderboard.json").read_bytes() for each in (root, clone)]
    check(boards[0] == boards[1], "A second clone published the same board, byte for byte.")
    check(len(judge.calls) == calls and "train: unchanged" in done.stderr, "It made no call, and did not train.")


def check_secrets(folder, root, database):
    hidden = [database.password, os.environ["AWS_SECRET_ACCESS_KEY"], os.environ["RECUSE_TEST_KEY"]]
    files = [*folder.glob("recuse-*.log"), *(path for path in root.rglob("*") if path.is_file())]
    contents = [path.read_bytes() for path in files]
    for name in ("recuse", "mlflow", "prefect"):
        contents.append(subprocess.check_output([postgres.programs() / "pg_dump", database.url(name)]))
    leaked = any(secret.encode() in content for secret in hidden for content in contents)
    check(
        not leaked, f"No password or key is in the workspace, the workers' logs or the databases ({len(files)} files)."
    )


def rehearse(stack, folder):
    database, judge = stack.enter_context(postgres.running()), stack.enter_context(FakeProvider(lawyer))
    os.environ["RECUSE_DATABASE_URL"] = database.create("recuse")
    s3, buckets = start_s3(stack, folder)
    api, root = start_servers(stack, folder, database, s3), make_workspace(folder, judge, s3)
    deploy(api, root)
    start_worker(stack, folder, root, "recuse-cpu")
    gpu_worker = start_worker(stack, folder, root, "recuse-gpu")
    say("PostgreSQL, S3, MLflow, Prefect and two workers are started.")

    state, sent = run_deployment(api, "team")
    check(state["name"] == "Published", f"The deployment ended as {state['name']}: {state['message']}")
    check(sent == ["prepare", "evaluate", "train", "diagnose"], f"The GPU pool ran {', '.join(sent)}.")
    [(verdicts,)] = database.execute("SELECT count(*) FROM verdicts", "recuse")
    check(
        verdicts and not list(root.glob("state/*.db")),
        f"PostgreSQL has {verdicts} verdicts, from {len(judge.calls)} calls.",
    )
    counts = {name: buckets.list_objects_v2(Bucket=name)["KeyCount"] for name in ("dvc", "mlflow")}
    check(all(counts.values()), f"S3 has {counts['dvc']} files of DVC's and {counts['mlflow']} of MLflow's.")
    state, sent = run_deployment(api, "team")
    check((state["name"], sent) == ("Unchanged", []), "A second run was unchanged, and sent nothing to the GPU pool.")
    found = json.loads(program("recuse", "doctor", "team", "--json", cwd=root).stdout)["checks"]
    check(all(each["status"] == "ok" for each in found), f"recuse doctor passed its {len(found)} checks.")
    reproduce(folder, root, judge)
    lose_a_worker(api, root, gpu_worker, lambda: start_worker(stack, folder, root, "recuse-gpu"))
    check_secrets(folder, root, database)


def main():
    if not (postgres.programs() and shutil.which("weed")):
        raise SystemExit("Install PostgreSQL, and SeaweedFS's `weed`.")
    folder = Path(tempfile.mkdtemp(prefix="recuse-team-"))
    say(f"The logs are in {folder}, which stays if a check fails.")
    for name in [name for name in os.environ if name.startswith(("AWS_", "MLFLOW_", "PREFECT_", "RECUSE_"))]:
        del os.environ[name]
    prepare_environment()
    (empty := folder / "aws").touch()
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=str(empty), AWS_SHARED_CREDENTIALS_FILE=str(empty)
    )
    os.environ.update(PREFECT_HOME=str(folder / "prefect"), no_proxy=HOST, NO_PROXY=HOST)
    with ExitStack() as stack:
        rehearse(stack, folder)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
