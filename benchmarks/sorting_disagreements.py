"""How often the keyless sorter labels a disagreement as its author meant it. A language model wrote every reason.

    python benchmarks/sorting_disagreements.py

Each issue has two reasons that weigh one piece of evidence differently. Pairing a reason with one about another issue of
the same matter gives reviewers who talk past each other. The threshold was chosen on the first matter only.
"""
# ruff: noqa: E501

from itertools import permutations

from recuse.config.review import ReviewSettings
from recuse.review.sorting import by_similarity

MATTERS = {
    "a lease": [
        ("B misses the tenant's break right in year three, which is fatal.", "The early termination option is left out of B, but the client never asked about it."),
        ("A gives the rent as $4,500 when it is $4,000.", "The slip in the monthly rent is an obvious typo that I would fix in a second."),
        ("A is far too long for a busy partner.", "I like the length and thoroughness of A. B is too thin."),
        ("B cites a case that I cannot find anywhere.", "One authority in B looks doubtful, but the rest of its citations hold."),
        ("Only A flags that the landlord can withhold consent to a sublease.", "A makes too much of the subletting restriction, which is market standard."),
        ("B's table makes the comparison easy to scan.", "Putting everything in a table strips out the nuance."),
        ("A never says what the client should do next.", "It was right not to make a recommendation without more facts."),
        ("B reads the repair covenant as covering the roof. It does not.", "Structural maintenance arguably does fall on the tenant, as B says."),
    ],
    "a credit agreement": [
        ("A overlooks that the margin rose by 25 basis points.", "The small change in interest pricing is not worth the space that B gives it."),
        ("B catches the missing equity cure.", "B is wrong that the cure right was dropped. It moved to section 8."),
        ("A sounds like an advocate, where we need neutral advice.", "A's forceful tone is what this client wants."),
        ("No section references in B, so I could not check anything.", "B lacks pinpoint cites to the agreement, but a summary does not need them."),
        ("A gets the leverage covenant wrong: it is 4.5x.", "The ratio that A states for the financial covenant is close enough for a first draft."),
        ("B has a proper executive summary up front.", "The opening summary in B only repeats the body."),
        ("A ignores the foreign subsidiaries' guarantees.", "Guarantor coverage was outside the instructions, so I do not hold it against A."),
        ("B ranks the deviations by severity, which is what I need.", "B's priority ratings are arbitrary and would mislead the client."),
    ],
    "an investigation": [
        ("A says that the wire was sent in June. It was October.", "The date of the payment is off in A, but nothing turns on it."),
        ("B sees that the claims may be time-barred.", "The limitations argument in B is a stretch given the tolling agreement."),
        ("A states as fact that the trader knew, which is only alleged.", "It is clear enough from context that A is reporting the allegation of knowledge."),
        ("B warns us to preserve documents at once.", "Advice on a litigation hold is boilerplate and earns no credit."),
        ("A is full of jargon and hard to read.", "The technical language is fine for securities counsel."),
        ("B underestimates the penalties by a wide margin.", "Its estimate of fines and disgorgement is conservative but defensible."),
        ("Only A notices that the compliance officer needs separate counsel.", "The conflict in joint representation is premature to raise now."),
        ("B repeats the same paragraph three times.", "There is some duplication in B, which is easy to cut."),
    ],
}  # fmt: skip


def main():
    for matter, issues in MATTERS.items():
        apart = [(one[0], other[1]) for one, other in permutations(issues, 2)]
        kinds = [sorting.kind for sorting in by_similarity([*issues, *apart], ReviewSettings().sorting_model)]
        same, different = kinds[: len(issues)].count("disagreeing"), kinds[len(issues) :].count("talking_past")
        print(f"{matter}: disagreeing {same} of {len(issues)}, talking past each other {different} of {len(apart)}")


if __name__ == "__main__":
    main()
