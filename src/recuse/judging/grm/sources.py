"""What claims are checked against: the task's documents, MCP servers, a table of cases, and the web."""

from dataclasses import dataclass, field, replace

from recuse.config.judges import JudgingSettings
from recuse.diagnostics.citations.api import CaseSource
from recuse.judging.grm.brief import Brief
from recuse.judging.grm.quotes import locate
from recuse.judging.grm.servers import Servers
from recuse.judging.grm.web import Web
from recuse.providers.chat import SEARCHING_PROVIDERS, Chat
from recuse.providers.messages import Json, Tool, permits
from recuse.records import Document, Problem, Step


@dataclass
class Evidence:
    """What one verifier has been shown, and so may quote."""

    brief: Brief
    documents: set[str] = field(default_factory=set)
    fetched: list[Document] = field(default_factory=list)

    def find(self, quotation: str, source: str) -> Document | None:
        """The quotation in its source's own words, under the name of the source that really has it."""
        problem = self.brief.problem
        read = [document for document in problem.documents if document.name in self.documents]
        candidates = [*read, *self.fetched, Document(name="the instructions", text=problem.instructions)]
        for candidate in sorted(candidates, key=lambda candidate: candidate.name != source):
            if found := locate(quotation, candidate.text):
                return Document(name=candidate.name, text=found)
        return None

    def recording(self, tool: Tool) -> Tool:
        def run(arguments: Json) -> str:
            self.fetched.append(Document(name=tool.name, text=(result := tool.run(arguments))))
            return result

        return replace(tool, run=run)


@dataclass(frozen=True)
class Sources:
    settings: JudgingSettings
    chat: Chat
    servers: Servers
    cases: CaseSource | None = None
    cases_fingerprint: str | None = None

    def exist_for(self, problem: Problem) -> bool:
        return bool(problem.documents) or self._has_servers(problem) or self._has_web(problem)

    def identity(self, problem: Problem) -> list[object]:
        servers = self.settings.model_dump(include={"mcp_servers"})
        return [self._has_servers(problem) and servers, self._has_web(problem) and self.settings.web_domains]

    def tools(self, evidence: Evidence, steps: list[Step]) -> list[Tool]:
        problem = evidence.brief.problem
        tools = evidence.brief.library.tools(evidence.documents) if problem.documents else []
        if self._has_servers(problem):
            tools += map(evidence.recording, self.servers.tools())
        if self._has_web(problem):
            domains = self.settings.web_domains
            search = lambda query: self.chat.search(query, domains, problem.providers, steps)  # noqa: E731
            tools += Web(search, domains, evidence.fetched).tools()
        return tools

    def _has_servers(self, problem: Problem) -> bool:
        return bool(self.settings.mcp_servers) and permits(problem.providers, "mcp")

    def _has_web(self, problem: Problem) -> bool:
        able = self.chat.endpoint.provider in SEARCHING_PROVIDERS
        return self.settings.web_search and able and permits(problem.providers, "web")
