"""Problems as a model's tokens, and its tokens as responses."""

import re
from functools import cached_property
from typing import Any

from transformers import AutoTokenizer

from recuse.config.training import PromptSettings
from recuse.errors import BadInput
from recuse.prompts import Message, conversation
from recuse.records import Problem, Response
from recuse.training.excerpts import excerpted


class Chat:
    def __init__(self, model_name: str, settings: PromptSettings) -> None:
        try:
            self.tokenizer: Any = AutoTokenizer.from_pretrained(model_name, padding_side="left")
        except (OSError, ValueError) as error:
            raise BadInput(f"Cannot load the model {model_name!r}: {error}") from error
        if not self.tokenizer.chat_template:
            raise BadInput(f"{model_name!r} has no chat template. Use an instruction-tuned model.")
        self.model_name = model_name
        self.settings = settings
        self.template_options = {"enable_thinking": settings.thinking}
        controls = sorted(self.tokenizer.get_added_vocab(), key=len, reverse=True)
        self._controls = re.compile("|".join(re.escape(c) for c in controls if len(c.strip()) > 1) or "(?!)")
        if self.thinking_open and not settings.thinking:
            raise BadInput(
                f"The chat template of {model_name!r} opens a thinking block although prompt.thinking is false. "
                "Set prompt.thinking to true, and give prompt.max_new_tokens room for it."
            )

    @cached_property
    def thinking_open(self) -> bool:
        return self._render([{"role": "user", "content": "?"}]).rstrip().endswith("<think>")

    def messages(self, problem: Problem) -> list[Message]:
        """A zero-width space breaks up any control token in a document, so that it cannot end the turn."""
        return [
            {**message, "content": self._controls.sub(_break_up, message["content"])}
            for message in conversation(
                excerpted(problem, self.settings.max_document_characters), worked_examples=self.settings.worked_examples
            )
        ]

    def prompt_ids(self, problem: Problem) -> list[int]:
        return self.encode(self._render(self.messages(problem)))

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def response(self, problem: Problem, model: str, ids: list[int], eos_token_ids: list[int]) -> Response:
        text = "<think>" * self.thinking_open + self.tokenizer.decode(ids, skip_special_tokens=True)
        return Response(problem_id=problem.id, model=model, text=text, truncated=ids[-1] not in eos_token_ids)

    def _render(self, messages: list[Message]) -> str:
        options = {"add_generation_prompt": True, "tokenize": False, **self.template_options}
        return str(self.tokenizer.apply_chat_template(messages, **options))


def _break_up(token: re.Match[str]) -> str:
    return f"{token[0][0]}\u200b{token[0][1:]}"
