"""A judge that needs no key. It follows the GRM protocol with exact checks and entailment in place of an agent."""

from recuse.judging.embedded.judge import EmbeddedJudge

__all__ = ["EmbeddedJudge"]
