"""A task and its responses as the judge is shown them."""

import re
import threading
from collections.abc import Iterable
from functools import lru_cache

from recuse.diagnostics.answers import visible_text
from recuse.judging.grm.library import Library
from recuse.providers.messages import fenced
from recuse.records import Document, Problem, Response, documents_digest

MAX_LISTED_DOCUMENTS = 100
PASSAGES_FOR_THE_TASK = 12
PASSAGES_FOR_A_POINT = 1
_making = threading.Lock()


def shown(documents: Iterable[Document]) -> str:
    return "\n".join(fenced("document", f"[{d.name}]\n{d.text}") for d in dict.fromkeys(documents))


class Brief:
    def __init__(self, problem: Problem, paste_characters: int) -> None:
        self.problem = problem
        self.library = Library(problem.documents)
        self.fingerprint = documents_digest(problem.documents)
        self.pasted = sum(len(document.text) for document in problem.documents) <= paste_characters
        self.instructions = fenced("instructions", problem.instructions)
        sections = [self.instructions, shown(problem.documents) if self.pasted else self._excerpts()]
        if problem.label:
            sections.append(fenced("reference_answer", problem.label))
        self.text = "\n\n".join(filter(None, sections))

    def _excerpts(self) -> str:
        problem = self.problem
        names = "\n".join(document.name for document in problem.documents[:MAX_LISTED_DOCUMENTS])
        passages = self.library.search(problem.instructions, PASSAGES_FOR_THE_TASK)
        for point in problem.rubric:
            passages += self.library.search(point, PASSAGES_FOR_A_POINT)
        heading = f"The task has {len(problem.documents):,} documents, too long to show. Some names, then excerpts:"
        return "\n".join([heading, fenced("names", names), shown(passages)])

    def anonymous(self, response: Response) -> str:
        """A response without its thinking, and without its model's id, which no ordinary word resembles."""
        text, name = visible_text(response.text).strip(), response.model.partition(" (")[0].rpartition("/")[2]
        if re.fullmatch(r"[A-Za-z]{3}\S*\d\S*", name) and name.casefold() not in self.text.casefold():
            return re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "[the model]", text, flags=re.IGNORECASE)
        return text


_brief = lru_cache(maxsize=8)(Brief)


def brief_of(problem: Problem, paste_characters: int) -> Brief:
    """Threads and judges on one task share its index."""
    with _making:
        return _brief(problem, paste_characters)
