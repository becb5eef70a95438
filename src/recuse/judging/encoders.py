"""The small local models behind the embedded judge."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import cached_file

from recuse.errors import BadInput
from recuse.files import local_models
from recuse.hardware import best_device, fastest_dtype
from recuse.records import digest

_BATCH = 32
_MAX_TOKENS = 512


class Inference(NamedTuple):
    entailment: float
    contradiction: float


class _Encoder:
    """Loads its weights on first use, so stored verdicts cost no model."""

    model_class: Any

    def __init__(self, name: str) -> None:
        self.name = name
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

    @torch.inference_mode()
    def _run(self, texts: Sequence[str] | Sequence[tuple[str, str]]) -> torch.Tensor:
        tokenizer, model = self._loaded
        outputs = []
        for start in range(0, len(texts), _BATCH):
            inputs = tokenizer(
                list(texts[start : start + _BATCH]),
                padding=True,
                truncation=True,
                max_length=_MAX_TOKENS,
                split_special_tokens=True,
                return_tensors="pt",
            ).to(model.device)
            outputs.append(self._read(model(**inputs), inputs["attention_mask"]))
        return torch.cat(outputs)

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

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._index: tuple[Sequence[str], torch.Tensor] | None = None

    def nearest(self, queries: Sequence[str], passages: Sequence[str], count: int) -> list[list[int]]:
        if len(passages) <= count or not queries:
            return [list(range(len(passages))) for _ in queries]
        # E5 models are trained with these prefixes.
        as_query, as_passage = ("query: ", "passage: ") if "e5-" in self.name else ("", "")
        if self._index is None or self._index[0] != passages:
            self._index = passages, self._run([as_passage + passage for passage in passages])
        similarity = self._run([as_query + query for query in queries]) @ self._index[1].T
        return list(similarity.topk(count).indices.tolist())

    def _read(self, output: Any, mask: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize((output.last_hidden_state.float() * mask[..., None]).sum(1), dim=-1)
