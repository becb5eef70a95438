"""What judging would cost, from the sizes of the real prompts and some assumptions about replies."""

from collections.abc import Iterator, Sequence
from math import ceil

from recuse.judging.grm.agent import system_prompt
from recuse.judging.grm.facts import PASSAGES_FOR_A_CLAIM, Claims, FactCheck
from recuse.judging.grm.judge import GrmJudge
from recuse.judging.grm.library import PASSAGE_CHARACTERS, RESULTS
from recuse.judging.grm.rubric import Point, rubric_key, rubric_prompt
from recuse.judging.grm.scoring import Entry, scoring_prompt
from recuse.providers.line import MIN_CACHED_TOKENS
from recuse.providers.messages import CHARACTERS_PER_TOKEN, Prompt, Usage
from recuse.records import Comparison

REASONING_TOKENS = 1000
"""Assumed for each call."""
TOKENS_FOR_AN_ENTRY = 60
"""Of a criterion, claim, finding or score."""
CLOSE_CALLS = 0.3


def _tokens(*texts: str) -> int:
    return sum(map(len, texts)) // CHARACTERS_PER_TOKEN


class Forecast:
    """Calls as (how many, usage of each). Stored rubrics and fact-checks are left out."""

    def __init__(self, judge: GrmJudge) -> None:
        self._judge, self._agent = judge, judge.agent
        self._counted: set[tuple[str, ...]] = set()
        self._cached: set[int] = set()

    def calls(self, comparisons: Sequence[Comparison]) -> Iterator[tuple[float, Usage]]:
        agent, settings = self._agent, self._agent.settings
        second_orders = 1 - (1 - CLOSE_CALLS) * (1 - settings.both_orders_share)
        for comparison in comparisons:
            brief = self._judge.brief(comparison.problem)
            points = brief.problem.rubric or ["word " * 30] * settings.max_criteria
            if self._is_first(brief.problem.id) and self._is_new(rubric_key(agent, brief)):
                yield 1, self._usage(rubric_prompt(agent, brief), len(points))
            checks = [self._judge.fact_check(brief, response) for response in (comparison.a, comparison.b)]
            for check in checks:
                is_first = check.is_needed and self._is_first(brief.problem.id, check.text)
                if is_first and self._is_new(agent.key(check.prompt, Claims)):
                    yield from self._fact_check(check)
            rubric = [Point(criterion=point, axis="coverage") for point in points]
            a, b = (Entry(check.text, ()) for check in checks)
            scored = len(points) + settings.max_added_criteria
            yield 1, self._usage(scoring_prompt(agent, brief, rubric, a, b), scored)
            yield second_orders, self._usage(scoring_prompt(agent, brief, rubric, b, a), scored)

    def _is_new(self, key: str) -> bool:
        return self._is_first(key) and self._agent.work.get(key) is None

    def _is_first(self, *subject: str) -> bool:
        first = subject not in self._counted
        self._counted.add(subject)
        return first

    def _fact_check(self, check: FactCheck) -> Iterator[tuple[float, Usage]]:
        """A verifier is assumed to search once."""
        settings = self._agent.settings
        claims = min(settings.max_claims, ceil(_tokens(check.text) / TOKENS_FOR_AN_ENTRY))
        yield 1, self._usage(check.prompt, claims)
        size, documents = settings.claims_per_verifier, sum(len(d.text) for d in check.brief.problem.documents)
        found, more = (
            min(count * PASSAGE_CHARACTERS, documents) // CHARACTERS_PER_TOKEN
            for count in (size * PASSAGES_FOR_A_CLAIM, RESULTS)
        )
        opening = (
            _tokens(system_prompt("facts.verify", calls=0), check.brief.instructions)
            + found
            + 2 * size * TOKENS_FOR_AN_ENTRY
        )
        yield ceil(claims / size), Usage(cache_write=opening, output=REASONING_TOKENS)
        yield ceil(claims / size), Usage(more, cache_read=opening, output=REASONING_TOKENS + size * TOKENS_FOR_AN_ENTRY)

    def _usage(self, prompt: Prompt, entries: int) -> Usage:
        read = written = 0
        texts = [prompt.system]
        for text, shared in prompt.parts:
            texts.append(text)
            if shared and self._agent.chat.endpoint.prompt_caching and _tokens(*texts) >= MIN_CACHED_TOKENS:
                if (prefix := hash(tuple(texts))) in self._cached:
                    read = _tokens(*texts)
                self._cached.add(prefix)
                written = _tokens(*texts) - read
        return Usage(_tokens(*texts) - read - written, read, written, REASONING_TOKENS + entries * TOKENS_FOR_AN_ENTRY)
