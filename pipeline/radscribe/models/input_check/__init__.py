"""Is this an upright frontal chest film, like those that the model learned from?"""

from radscribe.models.input_check.check import UNUSUAL, WARNINGS, InputCheck, Verdict
from radscribe.models.input_check.fitting import MIN_FRONTALS, fit_input_check

__all__ = ["MIN_FRONTALS", "UNUSUAL", "WARNINGS", "InputCheck", "Verdict", "fit_input_check"]
