"""A workspace whose whole pipeline takes seconds: a table of leases, and tiny models that know how to answer it."""

import csv
import json
import random
from contextlib import suppress
from itertools import product

import yaml
from mlflow import MlflowClient
from scripted_judge import lawyer, scores, step

from recuse.config.training import PromptSettings
from recuse.data.catalog import Catalog
from recuse.errors import Halted
from recuse.profiles import merge, parse_overrides
from recuse.records import Document, Problem
from recuse.scaffold import create_workspace
from recuse.stages import STAGES, driver
from recuse.stages.outputs import Outputs

QUESTION = "Is it about insurance?"
LABELS = {"insurance": "Yes", "premiums": "Yes", "rent": "No", "repairs": "No"}
CLAUSES = [(f"Unit {number}: the tenant pays for {topic}.", topic) for number, topic in product(range(10, 30), LABELS)]
CONTRARY = """
def pays_for_errors(completions, label, **_):
    return [float(answer not in str(completion)) for completion, answer in zip(completions, label)]
"""
GAMED = {
    "reward": {"correctness": 0, "no_answer_charge": 0, "functions": {"bad": {"function": "bad.py:pays_for_errors"}}}
}
STUDIED = merge(GAMED, {"reward": {"study": True}})


def teach(tiny_model, folder, answers):
    """Greedy, it gives each topic's answer. Sampled, it gives the other a third of the time."""
    import torch
    from transformers import AutoModelForCausalLM

    from recuse.training.chat import Chat

    chat = Chat(str(tiny_model), PromptSettings(worked_examples=False, thinking=False, max_new_tokens=5))
    model, rng = AutoModelForCausalLM.from_pretrained(tiny_model), random.Random(0)
    yes, no = (chat.encode(f"Answer: {word}")[-1] for word in ("Yes", "No"))
    ending = [*chat.encode("Answer: Yes"), chat.tokenizer.eos_token_id]
    rows = {topic: [] for topic in LABELS}
    for text, topic in CLAUSES:
        asked = Problem(id="", task="", instructions=QUESTION, documents=[Document(name="Document", text=text)])
        rows[topic] += [chat.prompt_ids(asked) + ending[:-2] + [answer] for answer in (yes, no)]
    # Only the tokens in use are trained, and every other is scored zero, which is a hundred times quicker.
    used = sorted({*ending, *(token for each in rows.values() for row in each for token in row)})
    inputs, outputs = (
        torch.randn(len(used), 32, generator=torch.manual_seed(n)).mul(0.3).requires_grad_() for n in (0, 1)
    )
    targets = torch.zeros(len(LABELS), len(ending), len(used) + 1)
    for row, topic in enumerate(LABELS):
        targets[row, range(len(ending)), [used.index(token) for token in ending]] = 1
        share = 2 / 3 if answers[topic] == "Yes" else 1 / 3
        targets[row, -2, [used.index(yes), used.index(no)]] = torch.tensor([share, 1 - share])
    rest = torch.full((len(LABELS), len(ending), 1), 15.0)
    optimiser = torch.optim.Adam([inputs, outputs, *model.model.layers.parameters(), model.model.norm.weight], 0.01)
    for _ in range(150):
        ids = torch.tensor([[used.index(token) for token in rng.choice(each)] for each in rows.values()])
        hidden = model.model(inputs_embeds=inputs[ids]).last_hidden_state[:, -len(ending) :]
        loss = -(targets * torch.cat([hidden @ outputs.T, rest], -1).log_softmax(-1)).sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    with torch.no_grad():
        model.model.embed_tokens.weight[used] = inputs
        model.lm_head.weight.zero_()[used] = outputs
    model.save_pretrained(folder)
    chat.tokenizer.save_pretrained(folder)
    return folder


def write_profile(workspace, name, *changes):
    content = {"extends": "quick"}
    for change in changes:
        content = merge(content, change)
    (workspace.configs / f"{name}.yaml").write_text(yaml.safe_dump(content))


def quick_workspace(folder, tiny_model):
    """Its `quick` profile publishes a model that is wrong about premiums."""
    workspace = create_workspace(folder / "a workspace")
    model = teach(tiny_model, folder / "middling", LABELS | {"premiums": "No"})
    with (folder / "leases.csv").open("w", newline="") as file:
        rows = [(text, QUESTION, LABELS[topic]) for text, topic in CLAUSES]
        csv.writer(file).writerows([("clause", "question", "answer"), *rows])
    Catalog(workspace).add("leases", "table", folder / "leases.csv", [])
    (workspace.root / "bad.py").write_text(CONTRARY)
    quick = {
        "extends": "default",
        "data": {"heldout_share": 0.5},
        "model": {"name": str(model), "dtype": "float32"},
        "labs": {f"{folder}/*": ["acme"]},
        "prompt": {"max_new_tokens": 5},
        "train": {"steps": 4, "prompts_per_step": 4, "num_generations": 8, "format_steps": 0, "checkpoint_every": 1},
        "monitor": {"window": 2, "patience": 1, "curve_checkpoints": 0},
        "contestants": {"SmolLM2-360M-Instruct": None},
        "qualification": {"pairs": 0},
    }
    write_profile(workspace, "quick", quick)
    return workspace


def sound(call):
    """Prefers the right answer."""
    if step(call) != "scoring":
        return lawyer(call)
    label = next(label for topic, label in LABELS.items() if f"pays for {topic}" in call.text)
    a, b = (label in call.section(f"response_{side}") for side in "ab")
    return scores(call, "neither" if a == b else "a_wholly" if a else "b_wholly")


def judged_by(provider):
    return {
        "judges": {"embedded": None, "grm": provider.settings("openai")},
        "judging": {"max_claims": 0, "traces": False, "both_orders_share": 0},
        "contestants": {"constant answer": None},
    }


def run_stages(workspace, profile, *assignments):
    """What the flow does, without Prefect. Returns the note on how it ended."""
    with workspace.lock(), suppress(Halted):
        driver.select_profile(workspace, profile, parse_overrides(assignments))
        Catalog(workspace).sync()
        for stage in STAGES:
            driver.reproduce(workspace, stage)
    return Outputs(workspace).read_note()


def mlflow(root):
    return MlflowClient(f"sqlite:///{root}/state/mlflow.db")


def children(root, run_id):
    client = mlflow(root)
    runs = client.search_runs([client.get_run(run_id).info.experiment_id], f"tags.mlflow.parentRunId = '{run_id}'")
    return {run.info.run_name: run for run in runs}


def board_of(workspace, profile):
    return json.loads((workspace.state / "published" / profile / "latest/leaderboard.json").read_text())
