"""A rule-based labeler of chest X-ray reports (Zhou et al., section 3.1)."""

from radscribe.text.labeler.labels import NO_FINDING, Mention, ReportLabels
from radscribe.text.labeler.rules import Labeler

__all__ = ["NO_FINDING", "Labeler", "Mention", "ReportLabels"]
