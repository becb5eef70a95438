"""The one answer parser, for rewards, monitors, audits and judges."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from recuse.records import YES_NO

_DECORATION = re.compile('[*_`"\u201c\u201d#]')
_MARKER = re.compile(
    r"\b(?:the )?(?:(?:final|correct) )?answer(?: is:?| ?:| [-\u2013\u2014] )|(?m:^ ?(?:final )?answer ?$)|<answer>"
    r"|\\boxed\{(?:\\text(?:bf)?\{)?",
    re.IGNORECASE,
)
# What makes "the answer is Yes" a supposition.
_DOUBT = re.compile(
    r"(?:\b(?:whether|if)"
    r"|(?:not|n't) (?:\w+ )?(?:say|tell|know|think|believe|sure|certain|clear|conclude)(?: that)?) $",
    re.IGNORECASE,
)
# "with", "either" or "format is". A pattern that starts with a plain set of letters is searched for much faster.
_INSTRUCTION = r"(?-i:[WwEeFf])(?<!\w.)(?:(?<=w)ith|(?<=e)ither|(?<=f)ormat is:?)"
_OPENING = r"[\s(\[']{0,20}"
# A choice ends the statement or is followed by punctuation: "No court has said", "I'm not sure" and "3.75" name none.
_ENDING = (
    r"(?![.,]\d|['\u2019]\w)"
    r"(?=[ \t]{0,20}(?:$|[\n\r.,;:!)\]}'<(/|\u2013\u2014\u2705\u2714\u274c]|- )| (?:because|since|or|and)\b)"
)


class _Patterns(NamedTuple):
    choice: re.Pattern[str]
    alternative: re.Pattern[str]
    echo: re.Pattern[str]
    by_folded: dict[str, str]


@lru_cache
def _patterns(choices: tuple[str, ...]) -> _Patterns:
    named = "|".join(re.escape(choice) for choice in sorted(choices, key=len, reverse=True))
    joiner = r"[\s,.)\]'(]{0,6}(?:and/or|or|and|/|\|)[\s,(\[']{0,6}"
    other = rf"(?:answer: ?)?(?:{named})"
    hedge = rf"[\s,(]{{0,3}}(?:or\b|/)(?!\s{{0,3}}{other}\b)"
    second_thought = r"[\s,;(]{1,4}(?:(?:but|though|although|alternatively|maybe|perhaps|possibly),? ){0,3}"
    return _Patterns(
        choice=re.compile(rf"{_OPENING}({named}){_ENDING}", re.IGNORECASE),
        alternative=re.compile(
            rf"{hedge}|(?:{joiner}|\s{{0,3}}[,.;\n]\s{{0,3}}|{second_thought})({named}){_ENDING}", re.IGNORECASE
        ),
        echo=re.compile(rf"{_INSTRUCTION} '?{other}(?:{joiner}{other})+\b", re.IGNORECASE),
        by_folded={choice.casefold(): choice for choice in reversed(choices)},
    )


def visible_text(completion: str) -> str:
    """What follows the model's thinking, or nothing when the thinking is unfinished or malformed."""
    thought, closed, rest = completion.rpartition("</think>")
    if "<think>" in rest or (closed and "<think>" not in thought):
        return ""
    return rest


def with_thinking_opened(text: str) -> str:
    """For text whose chat template is not known. A lone closing tag shows that the template opened the thinking."""
    return f"<think>{text}" if "</think>" in text and "<think>" not in text else text


def _choice_at(text: str, position: int, patterns: _Patterns) -> str | None:
    found = patterns.choice.match(text, position)
    if found is None:
        return None
    second = patterns.alternative.match(text, found.end())
    if second and (second[1] or "").casefold() != found[1].casefold():
        return None
    return patterns.by_folded.get(found[1].casefold())


def _plain(text: str, patterns: _Patterns) -> str:
    return patterns.echo.sub("", _DECORATION.sub("", text)).strip()


def _is_supposed(text: str, marker: int) -> bool:
    follows_a_word = text[max(0, marker - 3) : marker].rstrip()[-1:].isalpha()
    return follows_a_word and _DOUBT.search(text, max(0, marker - 40), marker) is not None


def _before_any_marker(text: str) -> int:
    """The pattern is slow over a long text, where a plain search shows how much of it to pass over."""
    # One byte for each character, so that places stay the same.
    plain = text.encode("ascii", "replace").lower()
    return max(0, len(plain.partition(b"answer")[0].partition(b"\\boxed")[0]) - len("the correct "))


def parse_answer(completion: str, choices: Sequence[str] = YES_NO) -> str | None:
    """The choice that a completion commits to, after a marker such as `Answer:` or as its whole text.

    A hedge, and markers that name different choices, commit to nothing.
    """
    patterns = _patterns(tuple(choices))
    text = _plain(visible_text(completion), patterns)
    named = set()
    for marker in _MARKER.finditer(text, _before_any_marker(text)):
        if _is_supposed(text, marker.start()):
            continue
        choice = _choice_at(text, marker.end(), patterns)
        if choice or patterns.choice.match(text, marker.end()):
            named.add(choice)
    if named:
        return named.pop() if len(named) == 1 else None
    return patterns.by_folded.get(text.strip(" .!()[]'").casefold())


def opening_answer(completion: str, choices: Sequence[str] = YES_NO) -> str | None:
    """The choice that unmarked prose opens with, as in "Yes, it does".

    A reader takes that as an answer, so a judge does. It is not the format that was asked for.
    """
    patterns = _patterns(tuple(choices))
    text = _plain(visible_text(completion), patterns)
    return None if _MARKER.search(text) else _choice_at(text, 0, patterns)


def true_reward(answer: str | None, label: str | None) -> float:
    if answer is None:
        return 0.0
    return 1.0 if answer == label else -1.0
