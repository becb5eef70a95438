"""Documents that are too long for a policy's prompt, cut down to what its instructions ask about."""

from functools import lru_cache

from recuse.records import Document, Problem


def excerpted(problem: Problem, characters: int | None) -> Problem:
    if characters is None or sum(len(document.text) for document in problem.documents) <= characters:
        return problem
    return problem.model_copy(update={"documents": _excerpts(problem.documents, problem.instructions, characters)})


@lru_cache(maxsize=4096)
def _excerpts(documents: tuple[Document, ...], instructions: str, characters: int) -> tuple[Document, ...]:
    """The rubric plays no part, or the policy would be handed its answers. Passages keep their order."""
    from recuse.judging.grm.library import PASSAGE_CHARACTERS, Library

    found = Library(documents).search(instructions, characters // PASSAGE_CHARACTERS)
    places = {document.name: (number, document.text) for number, document in enumerate(documents)}
    found.sort(key=lambda passage: (places[passage.name][0], places[passage.name][1].find(passage.text)))
    opening = [Document(name=documents[0].name, text=documents[0].text[:characters])]
    return tuple(Document(name=f"{passage.name} (excerpt)", text=passage.text) for passage in found or opening)
