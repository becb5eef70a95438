"""A local contestant's answers, which are stored so that a change of judge or of rival does not ask for them again."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from recuse.config.training import ModelSettings, PromptSettings
from recuse.files import folder_fingerprint, local_models
from recuse.records import Problem, Response, digest
from recuse.stages.code import code_hash
from recuse.store.work import Work
from recuse.training.chat import Chat


def local_responses(
    name: str,
    model: ModelSettings,
    prompt: PromptSettings,
    adapter: Path | None,
    problems: Sequence[Problem],
    work: Work,
) -> list[Response]:
    """All are reused or none, since rounding makes an answer depend on the rows that it was decoded beside."""
    chat = Chat(model.name, prompt)  # which also fetches a hub model's present revision
    weights = local_models([model.name]) or [_commit(model.name)]
    asked = [(problem.id, chat.prompt_ids(problem)) for problem in problems]
    tuned = adapter and folder_fingerprint(adapter)
    whole = digest(name, weights, tuned, model.dtype, prompt.model_dump(), asked, code_hash("evaluate"))
    keys = [digest(whole, problem.id) for problem in problems]
    if len(stored := list(takewhile(bool, map(work.get, keys)))) == len(keys):
        return [Response.model_validate_json(str(record)) for record in stored]

    from recuse.training.policy import Policy

    responses = Policy(model, prompt, adapter, chat).answer(problems, name)
    work.put_all([(key, response, response.problem_id) for key, response in zip(keys, responses, strict=True)])
    return responses


def _commit(hub_model: str) -> str:
    """The hub's cache names a folder after it."""
    return Path(str(try_to_load_from_cache(hub_model, "tokenizer_config.json"))).parent.name
