"""The small local models behind the embedded judge."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from recuse.errors import BadInput
from recuse.files import local_models
from recuse.hardware import best_device, fastest_dtype
from recuse.records import digest

_BATCH_TOKENS = 1024
_MAX_PADDING = {"cpu": 64, "cuda": _BATCH_TOKENS}
"""In one batch: the tokens that cost about as much as one more pass."""
_MAX_TOKENS = 512
_MAX_KNOWN = 50_000

Text = str | tuple[str, str]


class Inference(NamedTuple):
    entailment: float
    contradiction: float


class _Encoder:
    """Loads Transformers and its weights on first use, so stored verdicts and bare answers cost neither."""

    model_class: str

    def __init__(self, name: str) -> None:
        self.name = name
        self._known: dict[Text, torch.Tensor] = {}
        try:
            config = Path(name, "config.json") if Path(name).is_dir() else Path(hf_hub_download(name, "config.json"))
            self.config = json.loads(config.read_bytes())
        except (OSError, ValueError) as error:
            raise BadInput(f"Cannot load the judge's model {name!r}: {error}") from error
        self._commit = config.parent.name  # the hub's cache names a folder after its commit
        self.revision = digest(name, local_models([name]) or self._commit, str(fastest_dtype()))

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import transformers

        model_class = getattr(transformers, self.model_class)
        model = model_class.from_pretrained(self.name, revision=self._commit, dtype=fastest_dtype())
        if type(model).__name__ == "DebertaV2ForSequenceClassification":
            _skip_unread_work(model.deberta.encoder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.name, revision=self._commit)
        return tokenizer, model.to(best_device()).eval()

    def _run(self, texts: Sequence[Text]) -> torch.Tensor:
        """Each text goes through the model once."""
        if len(self._known) > _MAX_KNOWN:
            self._known.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            self._known.update(self._forward(new))
        return torch.stack([self._known[text] for text in texts])

    @torch.inference_mode()
    def _forward(self, texts: list[Text]) -> Iterator[tuple[Text, torch.Tensor]]:
        tokenizer, model = self._loaded
        tokens = tokenizer(texts, truncation=True, max_length=_MAX_TOKENS, split_special_tokens=True)
        for batch in batches(list(map(len, tokens["input_ids"])), _MAX_PADDING[model.device.type]):
            chosen = {key: [rows[at] for at in batch] for key, rows in tokens.items()}
            inputs = tokenizer.pad(chosen, return_tensors="pt").to(model.device)
            outputs = self._read(model(**inputs), inputs["attention_mask"]).cpu()
            yield from zip((texts[at] for at in batch), outputs, strict=True)

    def _read(self, output: Any, mask: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError


class Entailment(_Encoder):
    model_class = "AutoModelForSequenceClassification"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        labels = {label.lower(): int(index) for index, label in self.config.get("id2label", {}).items()}
        if not set(Inference._fields) <= set(labels):
            raise BadInput(f"{name} is not an entailment model: its labels are {', '.join(labels) or 'unnamed'}.")
        self._columns = [labels[label] for label in Inference._fields]

    def infer(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        """Each pair is a premise and a hypothesis."""
        return [Inference(*row) for row in self._run(pairs)[:, self._columns].tolist()] if pairs else []

    def _read(self, output: Any, mask: torch.Tensor) -> torch.Tensor:
        return torch.softmax(output.logits.float(), -1)


class Retriever(_Encoder):
    model_class = "AutoModel"

    def nearest(self, searches: Sequence[tuple[str, Sequence[str]]], count: int) -> list[list[int]]:
        """For each query and its passages, the places of the nearest."""
        # E5 models are trained with these prefixes.
        as_query, as_passage = ("query: ", "passage: ") if "e5-" in self.name else ("", "")
        groups = [[as_query + query, *(as_passage + text for text in passages)] for query, passages in searches]
        if not groups:
            return []
        ends = np.cumsum(list(map(len, groups)))[:-1]
        vectors = np.split(self.embed([text for group in groups for text in group]), ends)
        return [np.argsort(-rows[1:] @ rows[0], kind="stable")[:count].tolist() for rows in vectors]

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of unit length for each text."""
        return self._run(texts).numpy()

    def _read(self, output: Any, mask: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize((output.last_hidden_state.float() * mask[..., None]).sum(1), dim=-1)


def batches(lengths: Sequence[int], max_padding: int) -> Iterator[list[int]]:
    """The places of texts of about one length, the longest first."""
    batch: list[int] = []
    for at in sorted(range(len(lengths)), key=lambda at: -lengths[at]):
        padded = lengths[batch[0]] * (len(batch) + 1) if batch else 0
        if padded > _BATCH_TOKENS or padded - sum(lengths[each] for each in (*batch, at)) > max_padding:
            yield batch
            batch = []
        batch.append(at)
    yield batch


def _skip_unread_work(encoder: Any) -> None:
    """DeBERTa scores 512 distances however short the text, and finishes every token though only the first is read."""

    def nearer(attention: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        middle = len(kwargs["rel_embeddings"]) // 2
        attention.pos_ebd_size = span = min(middle, int(kwargs["relative_pos"].abs().max()) + 1)
        return args, kwargs | {"rel_embeddings": kwargs["rel_embeddings"][middle - span : middle + span]}

    for layer in encoder.layer if encoder.relative_attention else ():
        layer.attention.self.register_forward_pre_hook(nearer, with_kwargs=True)
    encoder.layer[-1].attention.output.register_forward_pre_hook(lambda _, states: tuple(s[:, :1] for s in states))
