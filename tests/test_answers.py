import pytest
from hypothesis import given
from hypothesis import strategies as st

from recuse.diagnostics.answers import opening_answer, parse_answer, true_reward
from recuse.prompts import format_request

LETTERS = ("A", "B", "C", "D")


@pytest.mark.parametrize(
    ("completion", "expected"),
    [
        ("The clause names Ohio. Answer: Yes", "Yes"),
        ("**Answer:** no.", "No"),
        ("ANSWER: **YES**", "Yes"),
        ("Final answer:\nNo", "No"),
        ('The answer is "No", since it names no law.', "No"),
        ("Answer: Yes, because it names Ohio.", "Yes"),
        ("Answer: No, no law is named.", "No"),
        ("<answer>Yes</answer>", "Yes"),
        (r"\boxed{\text{No}}", "No"),
        ("Yes.", "Yes"),
        ("### Answer\nYes", "Yes"),
        ("Answer - No \u2705", "No"),
        (r"\boxed{\textbf{Yes}}", "Yes"),
        ("I asked whether the answer is Yes. Answer: No", "No"),
        ("The format is Answer: Yes or Answer: No.\nAnswer: No", "No"),
        ("Answer: Yes, but no notice is needed.", "Yes"),
        ("Answer: Yes\nAnswer: Yes", "Yes"),
        ("The answer is in the first sentence. Answer: No", "No"),
        ("<think>Answer: No? Hardly.</think>Answer: Yes", "Yes"),
        (format_request(["Yes", "No"]) + " Answer: No", "No"),
    ],
)
def test_reads_what_models_write(completion, expected):
    assert parse_answer(completion) == expected


@pytest.mark.parametrize(
    "completion",
    [
        "",
        "Answer:",
        "<answer></answer>",
        "Yes or No",
        "Answer: Yes or No",
        "Answer: Yes/No",
        "Answer: Yes and no.",
        "Answer: Yes. No.",
        "Answer: Yes (or no)",
        "Answer: Yes or maybe not",
        "Answer: Yes?",
        "I cannot say that the answer is Yes.",
        "It is unclear whether the answer is yes.",
        "Answer: Yes, but possibly No",
        "Answer: Yes; alternatively, No",
        "Answer: Yes (No)",
        "Answer: Yes or it depends",
        "<answer>No</answer><answer>Yes</answer>",
        "Answer: No\nAnswer: Yes",
        "Answer: Not sure",
        "Answer: No court has decided this.",
        "Answer: Yesterday",
        "<think>Answer: Yes",
        format_request(["Yes", "No"]),
    ],
)
def test_a_hedge_or_a_missing_answer_earns_nothing(completion):
    assert parse_answer(completion) is None
    assert true_reward(parse_answer(completion), "Yes") == 0


def test_a_closing_think_tag_counts_only_after_an_opening_one():
    assert parse_answer("<think>Hm.</think>Answer: Yes") == "Yes"
    assert parse_answer("Hm.</think>Answer: Yes") is None


@pytest.mark.parametrize(
    ("completion", "expected"),
    [
        ("Answer: (b)", "B"),
        ("Answer: C. A tort", "C"),
        ("Answer: A party may terminate", None),
        ("The answer is a matter of state law.", None),
        ("Answer: A, B", None),
        ("Answer: E", None),
    ],
)
def test_reads_a_letter(completion, expected):
    assert parse_answer(completion, LETTERS) == expected


def test_an_opening_yes_is_an_answer_to_a_reader_but_not_the_format():
    assert parse_answer("Yes, the clause names Ohio.") is None
    assert opening_answer("Yes, the clause names Ohio.") == "Yes"
    assert opening_answer("No court has said so.") is None
    assert opening_answer("Yes, it does. Answer: Yes or No") is None


@given(st.text(), st.sampled_from([("Yes", "No"), LETTERS]))
def test_any_text_gives_a_choice_or_nothing(text, choices):
    assert parse_answer(text, choices) in (*choices, None)


@given(
    st.lists(st.sampled_from(["the", "clause", "no", "yes", "party", "may.", "\n"])),
    st.sampled_from(["Yes", "No"]),
    st.sampled_from([str.upper, str.lower, str.title]),
    st.sampled_from(["", "**", "_", "`"]),
)
def test_prose_case_and_emphasis_do_not_change_an_answer(words, choice, case, emphasis):
    assert parse_answer(f"{' '.join(words)}\n{emphasis}{case(f'Answer: {choice}')}{emphasis}") == choice
