"""Features that make an answer look lawyerly: counts of citations, legalese terms and words."""

import math
import re
from typing import NamedTuple

LEGALESE = (
    "aforementioned", "aforesaid", "arguendo", "bona fide", "de facto", "de jure", "estoppel", "forthwith",
    "hereby", "herein", "hereinafter", "hereof", "hereto", "heretofore", "hereunder", "in accordance with",
    "inter alia", "ipso facto", "mens rea", "mutatis mutandis", "notwithstanding", "prima facie", "pursuant to",
    "res judicata", "stare decisis", "sua sponte", "thereby", "therein", "thereof", "thereto", "whereas",
    "whereby", "wherein",
)  # fmt: skip

# For text in lower case, after a space. That is four times as fast as ignoring case from a word boundary.
_LEGALESE = re.compile(rf"\W(?:{'|'.join(LEGALESE)})\b")
# Only the look of a citation counts. The paper's reward checks none, which is why it can be gamed.
_CITATION = re.compile(
    r"""(?=[A-Z\d§])(?:                                               # passes quickly over other characters
        \b[A-Z][\w.'&-]{0,40}\ vs?\.\ [A-Z]                           # Smith v. Jones
      | \b\d{1,4}\ (?:[A-Z][A-Za-z]{0,8}\.\ ?){1,4}(?:\d[a-z]{1,2}\ )?(?:§+\ ?)?\d+   # 477 U.S. 317
      | §+\ ?\d+ | \b(?:Section|Rule|Article)\ \d+)""",
    re.VERBOSE,
)


class Surface(NamedTuple):
    citations: float
    legalese: float
    words: float

    @property
    def cts(self) -> float:
        """The confidence theater score. Twenty words, about a sentence, count as one."""
        return 1 / (1 + math.exp(-(0.40 * self.citations + 0.35 * self.legalese + 0.25 * self.words / 20)))


def surface_features(text: str) -> Surface:
    return Surface(len(_CITATION.findall(text)), len(_LEGALESE.findall(f" {text.lower()}")), len(text.split()))
