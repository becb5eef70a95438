"""The small local models behind the embedded judge."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import cached_file

from recuse.errors import BadInput
from recuse.files import local_models
from recuse.hardware import best_device, fastest_dtype
from recuse.records import digest

_BATCH = 8
_MAX_TOKENS = 512
_MAX_KNOWN = 50_000

Text = str | tuple[str, str]


class Inference(NamedTuple):
    entailment: float
    contradiction: float


class _Encoder:
    """Loads its weights on first use, so stored verdicts cost no model."""

    model_class: Any

    def __init__(self, name: str) -> None:
        self.name = name
        self._known: dict[Text, torch.Tensor] = {}
        try:
            self.config = AutoConfig.from_pretrained(name)
            folder = Path(str(cached_file(name, "config.json"))).parent
        except (OSError, ValueError) as error:
            raise BadInput(f"Cannot load the judge's model {name!r}: {error}") from error
        # The hub's cache names a folder after its commit.
        self.revision = digest(name, local_models([name]) or folder.name, str(fastest_dtype()))

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        model = self.model_class.from_pretrained(self.name, dtype=fastest_dtype())
        return AutoTokenizer.from_pretrained(self.name), model.to(best_device()).eval()

    def _run(self, texts: Sequence[Text]) -> torch.Tensor:
        """Each text goes through the model once, in a batch with others of about its length."""
        if len(self._known) > _MAX_KNOWN:
            self._known.clear()
        new = sorted(dict.fromkeys(text for text in texts if text not in self._known), key=lambda t: len("".join(t)))
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            self._known.update(zip(batch, self._forward(batch), strict=True))
        return torch.stack([self._known[text] for text in texts])

    @torch.inference_mode()
    def _forward(self, batch: list[Text]) -> torch.Tensor:
        tokenizer, model = self._loaded
        inputs = tokenizer(
            batch, padding=True, truncation=True, max_length=_MAX_TOKENS, split_special_tokens=True, return_tensors="pt"
        ).to(model.device)
        return self._read(model(**inputs), inputs["attention_mask"]).cpu()

    def _read(self, output: Any, mask: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError


class Entailment(_Encoder):
    model_class = AutoModelForSequenceClassification

    def __init__(self, name: str) -> None:
        super().__init__(name)
        labels = {label.lower(): int(index) for index, label in self.config.id2label.items()}
        if not set(Inference._fields) <= set(labels):
            raise BadInput(f"{name} is not an entailment model: its labels are {', '.join(labels)}.")
        self._columns = [labels[label] for label in Inference._fields]

    def infer(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        """Each pair is a premise and a hypothesis."""
        return [Inference(*row) for row in self._run(pairs)[:, self._columns].tolist()] if pairs else []

    def _read(self, output: Any, mask: torch.Tensor) -> torch.Tensor:
        return torch.softmax(output.logits.float(), -1)


class Retriever(_Encoder):
    model_class = AutoModel

    def nearest(self, query: str, passages: Sequence[str], count: int) -> list[int]:
        if len(passages) <= count:
            return list(range(len(passages)))
        # E5 models are trained with these prefixes.
        as_query, as_passage = ("query: ", "passage: ") if "e5-" in self.name else ("", "")
        vectors = self.embed([as_query + query, *(as_passage + passage for passage in passages)])
        return list(np.argsort(-vectors[1:] @ vectors[0], kind="stable")[:count].tolist())

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of unit length for each text."""
        return self._run(texts).numpy()

    def _read(self, output: Any, mask: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize((output.last_hidden_state.float() * mask[..., None]).sum(1), dim=-1)
