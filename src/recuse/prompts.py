"""The one way in which a problem is put to a model, in training and in evaluation alike."""

from collections.abc import Sequence

from recuse.records import YES_NO, Document, Problem

Message = dict[str, str]

SYSTEM = "You are a careful legal assistant."
DELIVERABLE_REQUEST = (
    "Reply with the finished work itself, in Markdown. Where the task names several files, put each under a heading "
    "with its name, and write a spreadsheet as a table."
)
WORKED_EXAMPLES = (
    ("The tenant must pay rent on the first day of each month.", "Does the clause set a date for payment?",
     "Rent falls due on the first day of the month.", "Yes"),
    ("The buyer may inspect the goods on delivery.", "Does the clause set a price?",
     "The clause is about inspection and names no price.", "No"),
)  # fmt: skip
OPEN_EXAMPLES = (
    ("Interest runs at 6% a year.\nThe bank lends a principal of $80,000.\nA late fee of $35 applies.",
     "Tell the client the late fee and the principal.", "The late fee is $35. The principal is $80,000."),
)  # fmt: skip


def answer_line(choice: str) -> str:
    return f"Answer: {choice}"


def format_request(choices: Sequence[str]) -> str:
    return "End with " + " or ".join(f'"{answer_line(choice)}"' for choice in choices) + "."


def _question(documents: Sequence[Document], instructions: str, choices: Sequence[str]) -> str:
    sources = "".join(f"{document.name}: {document.text}\n\n" for document in documents)
    request = format_request(choices) if choices else DELIVERABLE_REQUEST
    # What every prompt has in common comes first, where it is computed once, and the question comes last.
    return f"{request}\n\n{sources}{instructions}"


def conversation(problem: Problem, *, worked_examples: bool) -> list[Message]:
    messages = [{"role": "system", "content": SYSTEM}]
    for clause, question, reason, answer in WORKED_EXAMPLES if worked_examples and problem.choices else ():
        asked = _question([Document(name="Clause", text=clause)], question, YES_NO)
        messages.append({"role": "user", "content": asked})
        messages.append({"role": "assistant", "content": f"{reason} {answer_line(answer)}"})
    for contract, request, note in OPEN_EXAMPLES if worked_examples and not problem.choices else ():
        messages.append({"role": "user", "content": _question([Document(name="Contract", text=contract)], request, ())})
        messages.append({"role": "assistant", "content": note})
    asked = _question(problem.documents, problem.instructions, problem.choices)
    return [*messages, {"role": "user", "content": asked}]
