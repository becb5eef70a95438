"""A language model that answers problems, with or without an adapter."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel, set_peft_model_state_dict
from safetensors import safe_open
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from recuse.adapters import ADAPTER_WEIGHTS
from recuse.config.training import ModelSettings, PromptSettings
from recuse.errors import BadInput, RecuseError
from recuse.hardware import best_device, keep_freed_memory, model_dtype
from recuse.progress import progress
from recuse.records import Problem, Response
from recuse.training.attention import accept_layouts, why_prefix_cannot_be_shared
from recuse.training.chat import Chat
from recuse.training.merging import for_generation
from recuse.training.sampling import Sampling, generate
from recuse.training.scoring import score_completions


class Policy:
    def __init__(
        self, model: ModelSettings, prompt: PromptSettings, adapter: Path | None = None, chat: Chat | None = None
    ) -> None:
        self.chat = chat or Chat(model.name, prompt)
        dtype = model_dtype(model.dtype)
        try:
            self.model: Any = AutoModelForCausalLM.from_pretrained(model.name, dtype=dtype).to(best_device())
        except (OSError, ValueError) as error:
            raise BadInput(f"Cannot load the model {model.name!r}: {error}") from error
        if self.model.device.type == "cpu":
            keep_freed_memory()
        configured = self.model.generation_config.eos_token_id
        ends = configured if isinstance(configured, list) else [configured]
        self.eos_token_ids = sorted({*ends, self.chat.tokenizer.eos_token_id} - {None})
        self.shares_prefix = why_prefix_cannot_be_shared(self.model.config) is None
        if self.shares_prefix:
            accept_layouts(self.model)
        if adapter:
            _refuse_hollow(adapter)
            self.model = PeftModel.from_pretrained(self.model, adapter)

    def prompts(self, problems: Sequence[Problem]) -> list[list[int]]:
        prompts = [self.chat.prompt_ids(problem) for problem in problems]
        context = getattr(self.model.config, "max_position_embeddings", None)
        for problem, prompt in zip(problems, prompts, strict=True):
            if context and len(prompt) + self.chat.settings.max_new_tokens > context:
                raise BadInput(
                    f"{problem.id}: a prompt of {len(prompt)} tokens and its answer do not fit the {context} "
                    f"tokens of {self.chat.model_name}. Lower data.max_prompt_tokens or prompt.max_new_tokens."
                )
        return prompts

    def load_adapter(self, folder: Path) -> None:
        """Put other weights in the adapter that the model has."""
        _refuse_hollow(folder)
        set_peft_model_state_dict(self.model, load_file(folder / ADAPTER_WEIGHTS))

    def complete(self, prompts: list[list[int]], name: str, temperature: float = 0) -> list[list[int]]:
        sampling = Sampling(self.chat.settings.max_new_tokens, self.eos_token_ids, temperature)
        complete = generate if self.shares_prefix else _generate_singly
        completions = {}
        with for_generation(self.model), progress(f"{name} answers", len(prompts), "row") as bar:
            for index, ids in complete(self.model, prompts, sampling):
                completions[index] = ids
                bar.update()
        return [completions[index] for index in range(len(prompts))]

    def response(self, problem: Problem, name: str, ids: list[int]) -> Response:
        return self.chat.response(problem, name, ids, self.eos_token_ids)

    def answer(self, problems: Sequence[Problem], name: str, temperature: float = 0) -> list[Response]:
        completions = self.complete(self.prompts(problems), name, temperature)
        return [self.response(problem, name, ids) for problem, ids in zip(problems, completions, strict=True)]

    def log_probabilities(
        self, prompts: list[list[int]], completions: list[list[int]], temperature: float = 1
    ) -> torch.Tensor:
        """Of every completion token, row after row."""
        device = self.model.device
        if self.shares_prefix:
            return score_completions(self.model, prompts, completions, device, temperature)[0]
        rows = []
        for prompt, completion in zip(prompts, completions, strict=True):
            ids = torch.tensor([prompt + completion], device=device)
            logits = self.model(input_ids=ids).logits[0, len(prompt) - 1 : -1].float() / temperature
            rows.append(-torch.nn.functional.cross_entropy(logits, ids[0, len(prompt) :], reduction="none"))
        return torch.cat(rows)


def _generate_singly(model: Any, prompts: list[list[int]], sampling: Sampling) -> Iterator[tuple[int, list[int]]]:
    drawing = {"temperature": sampling.temperature, "top_k": 0, "top_p": 1.0} if sampling.temperature else {}
    for index, prompt in enumerate(prompts):
        ids = torch.tensor([prompt], device=model.device)
        output = model.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=sampling.max_new_tokens,
            eos_token_id=sampling.eos_token_ids,
            pad_token_id=sampling.eos_token_ids[0],
            do_sample=bool(drawing),
            **drawing,
        )
        yield index, output[0, len(prompt) :].tolist()


def _refuse_hollow(adapter: Path) -> None:
    """PEFT loads an adapter without weights as a fresh one, which would pass the base model off as trained."""
    with safe_open(adapter / ADAPTER_WEIGHTS, "pt") as weights:
        names = weights.keys()
        if not names or any(0 in weights.get_slice(name).get_shape() for name in names):
            raise RecuseError(f"The adapter in {adapter} holds no weights, or empty ones. Train it again.")
