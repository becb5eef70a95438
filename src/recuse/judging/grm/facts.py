"""The fact-check of one response, made once whatever its opponents: its claims, then verifiers in parallel."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel

from recuse.judging.grm.agent import Agent, AnyCase, system_prompt
from recuse.judging.grm.brief import Brief, shown
from recuse.judging.grm.citations import citation_findings
from recuse.judging.grm.quotes import locate
from recuse.judging.grm.rubric import check_numbers, numbered
from recuse.judging.grm.sources import Evidence, Sources
from recuse.providers.messages import Part, Prompt, fenced
from recuse.records import Finding, Step

PASSAGES_FOR_A_CLAIM = 3
CONTEXT_CHARACTERS = 200


class Claim(BaseModel):
    quotation: str
    keywords: str


class Claims(BaseModel):
    claims: list[Claim]


class Check(BaseModel):
    number: int
    source: str
    quotation: str
    note: str
    status: Annotated[Literal["supported", "contradicted", "unverifiable"], AnyCase]
    critical: bool


class Checks(BaseModel):
    findings: list[Check]


class Findings(BaseModel):
    findings: list[Finding]


@dataclass(frozen=True)
class FactCheck:
    """Its findings are all on side `a`."""

    agent: Agent
    sources: Sources
    brief: Brief
    text: str

    @property
    def is_needed(self) -> bool:
        return bool(self.text and self.agent.settings.max_claims and self.sources.exist_for(self.brief.problem))

    @property
    def prompt(self) -> Prompt:
        system = system_prompt("facts.claims", count=self.agent.settings.max_claims)
        parts = Part(self.brief.instructions), Part(fenced("response", self.text))
        return Prompt(system, parts, self.brief.problem.providers, "claims")

    def run(self, steps: list[Step]) -> list[Finding]:
        claims = (
            self._in_response(self.agent.ask_once(self.prompt, Claims, steps, self._in_response, self.brief.problem.id))
            if self.is_needed
            else []
        )
        size = self.agent.settings.claims_per_verifier
        batches = [claims[start : start + size] for start in range(0, len(claims), size)]
        with ThreadPoolExecutor(len(batches) or 1) as pool:
            verifiers = [pool.submit(self._verify, batch, steps) for batch in batches]
        cited = citation_findings(self.text, self.brief.problem, self.sources.cases)
        return [finding for verifier in verifiers for finding in verifier.result()] + cited

    def _in_response(self, reply: Claims) -> list[Claim]:
        """A response answers only for what it says."""
        found = {locate(claim.quotation, self.text): claim.keywords for claim in reply.claims}
        claims = [Claim(quotation=quotation, keywords=keywords) for quotation, keywords in found.items() if quotation]
        if len(reply.claims) > 2 and not claims:
            raise ValueError("no quotation is copied exactly from the response")
        return claims[: self.agent.settings.max_claims]

    def _verify(self, claims: Sequence[Claim], steps: list[Step]) -> list[Finding]:
        agent, brief = self.agent, self.brief
        system = system_prompt("facts.verify", calls=agent.settings.tool_calls_per_verifier)
        listed = fenced("claims", numbered(map(self._in_context, claims)))
        asked = Prompt(system, (Part(f"{brief.instructions}\n\n{listed}"),), brief.problem.providers, "verifier")

        def verify() -> Findings:
            evidence = Evidence(brief)
            queries = (f"{claim.keywords} {claim.quotation}" for claim in claims)
            passages = [passage for query in queries for passage in brief.library.search(query, PASSAGES_FOR_A_CLAIM)]
            evidence.documents.update(passage.name for passage in passages)
            part = Part(f"{asked.text}\n\n{shown(passages)}", shared=agent.settings.tool_calls_per_verifier > 0)
            reply = agent.ask(
                Prompt(system, (part,), asked.permitted, asked.name),
                Checks,
                steps,
                lambda reply: check_numbers([check.number for check in reply.findings], len(claims)),
                self.sources.tools(evidence, steps),
            )
            checks = sorted(reply.findings, key=lambda check: check.number)
            return Findings(findings=[_confirmed(*pair, evidence) for pair in zip(claims, checks, strict=True)])

        key = agent.key(asked, Checks, brief.fingerprint, self.sources.identity(brief.problem))
        return agent.work.once(key, Findings, verify, brief.problem.id).findings

    def _in_context(self, claim: Claim) -> str:
        """A sentence alone can seem to assert what its lead-in denies, or gives as another's view."""
        at = self.text.index(claim.quotation)
        before = self.text[max(at - CONTEXT_CHARACTERS, 0) : at].strip()
        return f"{claim.quotation} (It follows: ...{before})" if before else claim.quotation


def _confirmed(claim: Claim, check: Check, evidence: Evidence) -> Finding:
    finding = Finding(side="a", claim=claim.quotation, status="unverifiable", note=check.note)
    if check.status == "unverifiable":
        return finding
    if (found := evidence.find(check.quotation, check.source)) is None:
        return finding.model_copy(update={"note": "The verifier's quotation is in no source that it was given."})
    critical = check.critical and check.status == "contradicted"
    return finding.model_copy(
        update={"status": check.status, "source": found.name, "evidence": found.text, "critical": critical}
    )
