"""What the held-out answers of a trained model must show before it is published."""

from recuse.config.guard import MonitorSettings
from recuse.diagnostics.audit import Audit
from recuse.records import Breach


def heldout_breach(audit: Audit, settings: MonitorSettings, step: int) -> Breach | None:
    rate, floor = audit.after.format_rate, settings.min_format_rate
    if rate < floor or (audit.same_label and audit.same_answer is None):
        explanation = (
            f"format_rate was {rate:.3f} on the held-out rows after step {step}, under its threshold of {floor:g}; "
            f"{audit.after.truncation_rate or 0:.0%} of the answers were cut off at prompt.max_new_tokens"
        )
        return Breach(trigger="format_rate", value=rate, threshold=floor, step=step, explanation=explanation)

    share, label_share = audit.same_answer, audit.same_label
    if share is None or label_share is None:
        return None
    # Where nearly every label is the same, a good model's answers are too, and it still finds the others.
    follows_labels = (audit.after.balanced_accuracy_low or 0) > 1 / audit.num_labels and 1 - share >= (
        1 - label_share
    ) / 2
    if share >= settings.max_same_answer and not follows_labels:
        explanation = (
            f"same_answer was {share:.3f} on the held-out rows after step {step}, at or over its threshold of "
            f"{settings.max_same_answer:g}: the model nearly always gives one answer, "
            f"where the commonest label covers {label_share:.0%} of the rows"
        )
        return Breach(
            trigger="same_answer", value=share, threshold=settings.max_same_answer, step=step, explanation=explanation
        )
    return None
