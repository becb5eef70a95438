"""The responses of contestants behind an API."""

import logging
from collections.abc import Sequence

from pydantic import BaseModel

from recuse.config.providers import Endpoint
from recuse.diagnostics.answers import with_thinking_opened
from recuse.errors import RecuseError
from recuse.judging.grm.brief import brief_of
from recuse.judging.panel import Panel
from recuse.judging.workers import Job, run_jobs
from recuse.prompts import conversation
from recuse.providers.messages import CallFailed, Part, Prompt
from recuse.records import Problem, Response, digest

logger = logging.getLogger(__name__)

MAX_TOOL_CALLS = 30


class _Answer(BaseModel):
    text: str
    truncated: bool


def api_responses(name: str, endpoint: Endpoint, problems: Sequence[Problem], panel: Panel) -> list[Response]:
    """Each is stored as it arrives. A call that fails gives no response, and so no loss."""
    panel.clear(endpoint, problems)

    def respond(problem: Problem) -> Response | CallFailed:
        try:
            return Response(problem_id=problem.id, model=name, **dict(_answer(endpoint, problem, panel)))
        except CallFailed as failure:
            return failure

    jobs = [Job(name, endpoint.concurrency, respond, problem) for problem in problems]
    results = run_jobs(f"{name} answers", "row", jobs, panel.budget)
    if failed := [result for result in results if isinstance(result, CallFailed)]:
        if len(failed) == len(results):
            raise RecuseError(f"{name} answered no problem, the first because {failed[0]}")
        logger.warning("%s has no response to %d problems, the first because %s", name, len(failed), failed[0])
    return [result for result in results if isinstance(result, Response)]


def _answer(endpoint: Endpoint, problem: Problem, panel: Panel) -> _Answer:
    brief = brief_of(problem, panel.settings.judging.paste_characters)
    searched = {"documents": (), "instructions": f"{problem.instructions}\n\nUse your tools to read the documents."}
    asked = problem if brief.pasted else problem.model_copy(update=searched)
    system, question = (message["content"] for message in conversation(asked, worked_examples=False))
    prompt = Prompt(system, (Part(question),), problem.providers, "answer")

    def ask() -> _Answer:
        tools = [] if brief.pasted else brief.library.tools(set())
        reply = panel.chat(endpoint).say(prompt, tools=tools, max_calls=MAX_TOOL_CALLS)
        return _Answer(text=with_thinking_opened(reply.text), truncated=reply.stop == "truncated")

    key = digest(endpoint.identity, endpoint.max_tokens, system, question, brief.fingerprint)
    return panel.work.once(key, _Answer, ask, problem.id)
