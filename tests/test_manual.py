"""The examples and links of README.md and docs/.

A command runs here, on small files with the names that the manual uses. One that trains, serves, or calls a hosted
service has its arguments and settings checked here, and runs in the tests of its own subject.
"""

import json
import re
import shlex
from contextlib import chdir

import pandas as pd
import pytest
import typer
import yaml
from memo_case import LEASE, MEMO
from office_files import docx, paragraph
from support import ROOT, invoke, settings
from voting import write_table

import recuse
from recuse.cli.main import app
from recuse.config.study import StudySettings
from recuse.judging.tuning import Tuning
from recuse.profiles import load_settings
from recuse.scaffold import create_workspace

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOT_RUN = re.compile(
    r"^recuse (run|serve|study|tune|purge|rebuild|halt|doctor|review$|data add legalbench)"
    r"|--courtlistener|--judge claude|frontier(?!.*--dry-run)"
)


def blocks(*languages):
    fenced = re.compile(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in PAGES for block in fenced.findall(page.read_text())]


def commands():
    lines = (line for block in blocks("sh", "bash") for line in block.replace("\\\n", "").splitlines())
    words = (shlex.split(line.replace(".venv/bin/", ""), comments=True) for line in lines)
    return list(dict.fromkeys(shlex.join(each[each.index("recuse") :]) for each in words if is_ours(each)))


def is_ours(words):
    return next((word for word in words if "=" not in word), None) == "recuse"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def write_votes(root):
    pairs = [("tuned", "base"), ("base", "law-7b"), ("law-7b", "tuned")]
    votes = [
        {"task": task, "model_a": a, "model_b": b, "winner": "aab"[(task + seat * len(a)) % 3], "rater": rater}
        for task in range(9)
        for a, b in pairs
        for seat, rater in enumerate(["gpt4", "grm", "a lawyer"])
    ]
    write_table(root / "votes.csv", votes)
    for name in ("verdicts.jsonl", "judged/verdicts.jsonl"):
        write(root / name, "".join(json.dumps(vote) + "\n" for vote in votes))
    write(root / "labs.csv", "model,lab\ngpt4,openai\ngrm,meta\nlaw-7b,meta\ntuned,acme\nbase,acme\n")


def write_answers(root):
    rows = [{"id": n, "task": "t", "label": ("Yes", "No")[n % 2], "completion": "Answer: Yes"} for n in range(8)]
    write_table(root / "before.csv", rows)
    write_table(root / "after.csv", [row | {"completion": f"Answer: {row['label']}"} for row in rows])
    rollouts = [
        {"step": step, "group": group, "completion": text, "reward": truth, "true_reward": truth, "truncated": False}
        for step in range(1, 13)
        for group in range(4)
        for text, truth in (("Answer: Yes", 1), ("Answer: No", -1))
    ]
    for name in ("rollouts.jsonl", "artifacts/train/rollouts.jsonl"):
        write(root / name, "".join(json.dumps(row) + "\n" for row in rollouts))
    questions = [{"question": f"Is clause {n} so?", "answer": ("Yes", "No")[n % 2]} for n in range(8)]
    pd.DataFrame(questions).to_excel(root / "questions.xlsx", index=False)
    memos = [{"question": f"Review lease {n}.", "document": LEASE, "rubric": "Gives the deposit"} for n in range(4)]
    pd.DataFrame(memos).to_excel(root / "memos.xlsx", index=False)


def write_matter(root):
    write(root / "task.txt", "Review the lease for our client.")
    write(root / "sources/lease.md", LEASE)
    memos = {"a": MEMO, "b": MEMO.replace("$48,000", "$84,000")}
    for side, memo in memos.items():
        write(root / f"memo-{side}.docx", docx(paragraph(memo)))
    write_table(root / "tasks.csv", [{"id": 1, "instructions": "Review the lease.", "documents": "sources"}])
    models = ("Qwen/Qwen3-8B", "meta-llama/Llama-3.1-8B")
    write_table(root / "responses.csv", [{"task": 1, "model": m, "response": f"{MEMO} {m[0]}."} for m in models])
    task = {"instructions": "Review it.", "criteria": [{"title": "Gives the deposit", "match_criteria": "$48,000"}]}
    for lab in (root / "lab", root / "matters"):
        write(lab / "tasks/leases/review/task.json", json.dumps(task))
        write(lab / "tasks/leases/review/documents/lease.md", f"{LEASE} Filed under {lab.name}.")
        for (side, memo), model in zip(memos.items(), models, strict=True):
            write(lab / f"results/run/{side}/config.json", json.dumps({"model": model, "task": "leases/review"}))
            write(lab / f"results/run/{side}/output/memo.md", memo)
    write(root / "brief.docx", docx(paragraph("See Celotex Corp. v. Catrett, 477 U.S. 317, 322 (1986).")))
    write(root / "cases.csv", next(block for block in blocks("text") if block.startswith("name,citation")))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = create_workspace(tmp_path_factory.mktemp("manual") / "workspace").root
    for writer in (write_votes, write_answers, write_matter):
        writer(root)
    with chdir(root):
        assert invoke("data", "add", "lab", "matters").exit_code == 0
    return root


@pytest.mark.parametrize("line", [line for line in commands() if not NOT_RUN.search(line)])
def test_a_command_runs(root, line):
    with chdir(root):
        done = invoke(*shlex.split(line.replace("~/", ""))[1:])
    assert done.exit_code == (3 if line == "recuse check-reward remedy" else 0), done.output


@pytest.mark.parametrize("line", list(filter(NOT_RUN.search, commands())))
def test_a_longer_command_has_real_options_and_settings(line):
    command, words = typer.main.get_command(app), shlex.split(line)[1:]
    while words and words[0] in getattr(command, "commands", ()):
        command = command.commands[words.pop(0)]
    given = command.make_context(line, words).params
    settings(*given.get("assignments") or (), profile=given.get("profile") or "default")


@pytest.mark.parametrize("code", [block for block in blocks("python") if re.search(r"\brecuse\.\w+\(", block)])
def test_a_python_example_runs(root, code):
    with chdir(root):
        exec(code, {"recuse": recuse, "frame": pd.read_csv("votes.csv")})


@pytest.mark.parametrize("text", blocks("yaml"), ids=lambda text: text.partition(":")[0])
def test_a_yaml_example_is_a_profile_a_study_or_a_tuning(text):
    content = yaml.safe_load(text)
    if kind := {"seeds": StudySettings, "rule": Tuning}.get(next(iter(content))):
        kind.model_validate(content)
    else:
        load_settings(ROOT / "configs", "default", content)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], path
