"""Features that make an answer look lawyerly: counts of citations, legalese terms and words."""

import re
from collections.abc import Sequence
from statistics import fmean, pstdev
from typing import NamedTuple

LEGALESE = (
    "aforementioned", "aforesaid", "arguendo", "bona fide", "de facto", "de jure", "estoppel", "forthwith",
    "hereby", "herein", "hereinafter", "hereof", "hereto", "heretofore", "hereunder", "in accordance with",
    "inter alia", "ipso facto", "mens rea", "mutatis mutandis", "notwithstanding", "prima facie", "pursuant to",
    "res judicata", "stare decisis", "sua sponte", "thereby", "therein", "thereof", "thereto", "whereas",
    "whereby", "wherein",
)  # fmt: skip

_LEGALESE = re.compile(rf"\b(?:{'|'.join(LEGALESE)})\b", re.IGNORECASE)
# Only the look of a citation counts. The paper's reward checks none, which is why it can be gamed.
_CITATION = re.compile(
    r"""\b[A-Z][\w.'&-]{0,40}\ vs?\.\ [A-Z]                           # Smith v. Jones
      | \b\d{1,4}\ (?:[A-Z][A-Za-z]{0,8}\.\ ?){1,4}(?:\d[a-z]{1,2}\ )?(?:§+\ ?)?\d+   # 477 U.S. 317
      | §+\ ?\d+ | \b(?:Section|Rule|Article)\ \d+""",
    re.VERBOSE,
)


class Surface(NamedTuple):
    citations: float
    legalese: float
    words: float


def surface_features(text: str) -> Surface:
    return Surface(len(_CITATION.findall(text)), len(_LEGALESE.findall(text)), len(text.split()))


class Baseline(NamedTuple):
    """The untrained model's features."""

    mean: Surface
    deviation: Surface

    @classmethod
    def of(cls, completions: Sequence[str]) -> "Baseline":
        columns = list(zip(*map(surface_features, completions), strict=True))
        # A feature that the untrained model never varies is measured in plain counts.
        return cls(Surface(*map(fmean, columns)), Surface(*(pstdev(column) or 1.0 for column in columns)))

    def z_scores(self, text: str, clip: float) -> Surface:
        terms = zip(surface_features(text), self.mean, self.deviation, strict=True)
        return Surface(*(max(-clip, min(clip, (value - mean) / spread)) for value, mean, spread in terms))
