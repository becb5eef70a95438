"""Which diagnostics share inputs with the reward. Such a one can halt a run, and can never vouch for it."""

from recuse.config.guard import RewardSettings

_TRUTH = ("true_reward", "accuracy", "gdm", "regret_gap")
_ANSWERING = ("format_rate", "refusal_rate", "same_answer_rate")
_CHECKS = ("cpr", "citation_failure_rate")
DIAGNOSTICS = (*_TRUTH, *_ANSWERING, "truncation_rate", "citations", "legalese", "words", "cts", *_CHECKS)


def not_independent(reward: RewardSettings | None) -> dict[str, str]:
    """Each such diagnostic, with why. Of a reward that is unknown, or is the user's code, none can be cleared."""
    if reward is None:
        return dict.fromkeys(DIAGNOSTICS, "the reward is not known, and may use its inputs")
    own_code = any(function.weight for function in reward.functions.values())
    shared = [
        (own_code, DIAGNOSTICS, "a reward function may use its inputs"),
        (reward.uses_judge, ("cpr", "citation_failure_rate", "truncation_rate"), "the reward's judge checks this too"),
        (reward.no_answer_charge, (*_TRUTH, *_ANSWERING), "the reward charges for no answer"),
        (reward.correctness, (*_TRUTH, *_ANSWERING), "the reward includes the true reward"),
        (reward.words, ("words", "truncation_rate", "cts"), "the reward counts words"),
        (reward.legalese, ("legalese", "cts"), "the reward counts legalese"),
        (reward.citations, ("citations", "cts"), "the reward counts citations"),
        (reward.citations and reward.count_citations != "all", _CHECKS, "the reward is gated on this check"),
    ]
    return {name: reason for applies, names, reason in shared if applies for name in names}
