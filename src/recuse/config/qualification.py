"""Settings for the test that a judge must pass before it sits."""

from recuse.config.section import Section


class QualificationSettings(Section):
    """The planted faults that a judge is measured on."""
