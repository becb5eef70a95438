"""The judge's model, with its prompts, and a memory of all that it has been paid for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, BeforeValidator

from recuse.config.judges import JudgingSettings
from recuse.judging.tuning import Tuning
from recuse.providers.chat import Chat
from recuse.providers.messages import Prompt, Tool
from recuse.providers.shapes import schema_of
from recuse.records import Step, digest
from recuse.store.work import Work

M = TypeVar("M", bound=BaseModel)

# Providers do not keep the case of an enum's values.
AnyCase = BeforeValidator(lambda value: value.casefold() if isinstance(value, str) else value)


@cache
def package_files() -> dict[str, str]:
    files = [path for path in Path(__file__).parent.iterdir() if path.suffix in (".py", ".md")]
    return {path.name: path.read_text(encoding="utf-8") for path in sorted(files)}


def system_prompt(name: str, **values: object) -> str:
    return f"{package_files()[f'{name}.md'].format(**values)}\n{package_files()['agent.md']}"


@dataclass(frozen=True)
class Agent:
    chat: Chat
    work: Work
    settings: JudgingSettings
    tuning: Tuning

    @property
    def axes(self) -> str:
        return "\n".join(f"- {axis}: {question}" for axis, question in self.settings.axes.items())

    def axis(self, name: str) -> str:
        for axis in self.settings.axes:
            if axis.casefold() == name.casefold():
                return axis
        raise ValueError(f"each axis must be one of {', '.join(self.settings.axes)}")

    def key(self, prompt: Prompt, shape: type[BaseModel], *also: object) -> str:
        texts = [part.text for part in prompt.parts]
        return digest(self.chat.endpoint.identity, prompt.system, texts, schema_of(shape), *also)

    def ask(
        self,
        prompt: Prompt,
        shape: type[M],
        steps: list[Step],
        check: Callable[[M], Any] = lambda reply: None,
        tools: Sequence[Tool] = (),
    ) -> M:
        enums: Mapping[str, Sequence[str]] = {"axis": list(self.settings.axes)}
        calls = self.settings.tool_calls_per_verifier
        return self.chat.ask(prompt, shape, check=check, enums=enums, tools=tools, max_calls=calls, steps=steps)

    def ask_once(
        self, prompt: Prompt, shape: type[M], steps: list[Step], check: Callable[[M], Any], problem_id: str
    ) -> M:
        return self.work.once(self.key(prompt, shape), shape, lambda: self.ask(prompt, shape, steps, check), problem_id)
