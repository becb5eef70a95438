"""A small invented matter: a lease, an email about it, and a sound memo."""

from recuse.records import Document, Problem

LEASE = """# Lease

Norwood Estates LLC leases the warehouse at 14 Quay Road to Tindall Freight Inc.
The term begins on March 1, 2025 and runs for thirty-six (36) months.
Tindall shall pay a security deposit of $48,000 to Norwood on signing.
Norwood shall repair the roof and the loading dock at its own cost.
The base rent rises by 3% on each anniversary of the start date.
Tindall shall not sublet the warehouse without written consent.
Tindall must give notice of renewal before the final quarter of the term.
Late payments bear interest at 9% a year.
The insurance policy must cover losses of up to $2,500,000.

| Charge | Monthly sum |
| --- | --- |
| Base rent | $16,000 |
| Parking fee | $1,200 |
"""
EMAIL = "The surveyor inspected the building on January 9, 2025 and found the sprinkler system is certified."
MEMO = """## Review of the warehouse lease

The term of the lease begins on 1 March 2025 and runs for three years. On signing, Tindall shall pay Norwood a \
security deposit of $48,000. Norwood shall repair the roof and the loading dock, at its own cost.

The base rent is $16,000 a month. Tindall shall not sublet the warehouse without consent in writing. Tindall must \
give its notice of renewal before the final quarter. Insurance must cover losses of up to $2.5 million.

The surveyor found that the sprinkler system is certified."""
SHEET = (
    "| Charge | Monthly sum | Note |\n| --- | --- | --- |\n| Base rent | $16,000 | fixed |\n| Parking fee | $1,200 | |"
)

MATTER = Problem(
    id="lease",
    task="review",
    instructions="Review the lease for our client.",
    documents=(Document(name="lease.docx", text=LEASE), Document(name="survey.eml", text=EMAIL)),
    choices=(),
)
