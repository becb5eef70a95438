import json
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from recuse.cli.main import app
from recuse.profiles import load_settings, parse_overrides
from recuse.records import Document, Problem

ROOT = Path(__file__).parents[1]


def settings(*assignments, profile="default"):
    return load_settings(ROOT / "configs", profile, parse_overrides(assignments))


def tiny(model, *overrides):
    """Settings for a few quick steps. A reward on words gives a model of random weights something to learn."""
    small = ["train.prompts_per_step=2", "train.num_generations=4", "prompt.max_new_tokens=4", "train.steps=3"]
    surface = ["reward.words=1", "reward.baseline_samples=8", "train.warmup_steps=0", "train.format_steps=2"]
    return settings(f"model.name={model}", "model.dtype=float32", *small, *surface, *overrides)


def problem(number=0, text=None, **fields):
    documents = (Document(name="Clause", text=text or f"Clause number {number}."),)
    defaults = {"id": f"p{number}", "task": "t", "instructions": "Is it so?", "label": ("Yes", "No")[number % 2]}
    return Problem(**{**defaults, "documents": documents, "origin": f"q.csv, row {number}", **fields})


def invoke(*arguments):
    """The command line, in this process."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def program(name, *arguments, cwd, status=0, env=None):
    """A program of this environment, in a process of its own."""
    path = name if name == "git" else Path(sys.executable).with_name(name)
    done = subprocess.run([path, *map(str, arguments)], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def commit(root):
    program("git", "add", "--all", cwd=root)
    program("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "state", cwd=root)


def run_flow(root, *arguments, status=0):
    done = program("recuse", "run", *arguments, "--json", cwd=root, status=status)
    return json.loads(done.stdout), done.stderr
