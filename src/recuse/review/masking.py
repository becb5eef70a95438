"""Hides the names of models where a response, a file's name or the judge lets one slip."""

import re
from collections.abc import Iterable

from recuse.judging.recusal import CHECKPOINT
from recuse.records import Comparison

HIDDEN = "[name hidden]"
# How models introduce themselves, whatever the profile calls them.
FAMILIES = (
    "Alibaba Cloud", "Anthropic", "ChatGPT", "Claude", "DeepMind", "DeepSeek", "Gemini", "Gemma", "GLM",
    "Google DeepMind", "GPT", "Grok", "Haiku", "Hugging Face", "Kimi", "Llama", "Meta AI", "Mistral", "OpenAI", "Opus",
    "Qwen", "SmolLM", "Sonnet",
)  # fmt: skip
# What people call a model in an experiment. No model calls itself so, and hiding these would garble "base salary".
_ROLES = (
    CHECKPOINT, "after", "bad", "base", "baseline", "before", "candidate", "champion", "control", "draft", "expert",
    "final", "first", "good", "model", "new", "old", "original", "ours", "output", "policy", "reference", "second",
    "trained", "tuned",
)  # fmt: skip
_SHORTEST = 3


class Mask:
    """A name that could be an ordinary word, or a party's, is left where the task or both responses use it."""

    def __init__(self, comparison: Comparison) -> None:
        models = {part.strip() for response in (comparison.a, comparison.b) for part in _spellings(response.model)}
        models = {name for name in models if len(name) >= _SHORTEST and name.lower() not in _ROLES}
        ids = {name for name in models if re.search(r"[\d/_-]", name) and not name.isdigit()}
        task, a, b = (text.lower() for text in (comparison.problem.instructions, comparison.a.text, comparison.b.text))
        task += " ".join(document.name.lower() for document in comparison.problem.documents)
        words = {
            word
            for word in {*FAMILIES, *models} - ids
            if not _uses(task, word) and not (_uses(a, word) and _uses(b, word))
        }
        self._patterns = {name: _pattern(name) for name in sorted(ids | words, key=len, reverse=True)}

    def __call__(self, text: str) -> str:
        lowered = text.lower()
        for name, pattern in self._patterns.items():
            # A search for a plain word is many times faster than the pattern's.
            if _pieces(name)[0] in lowered:
                text = pattern.sub(HIDDEN, text)
        return text


def _spellings(model: str) -> Iterable[str]:
    name = model.partition(" (")[0]
    return model, name, name.rpartition("/")[2]


def _pieces(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower()) or [name]


def _pattern(name: str) -> re.Pattern[str]:
    """The name with any marks between its parts, and with the version that follows it."""
    body = r"[\W_]{0,2}".join(map(re.escape, _pieces(name)))
    return re.compile(rf"(?<![^\W_]){body}(?:[ -]?\d\w*(?:[.-]\w+)*)?(?![^\W_])", re.IGNORECASE)


def _uses(lowered: str, name: str) -> bool:
    return _pieces(name)[0] in lowered and _pattern(name).search(lowered) is not None
