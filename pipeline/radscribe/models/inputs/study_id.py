"""Which study it is, for a member that looks its scores up in a table."""

import hashlib
from collections.abc import Sequence

import torch
from torch import Tensor

from radscribe.models.encoder.inputs import Exam, InputFormat
from radscribe.models.inputs import Input


def study_key(study_id: str | None) -> int:
    """A study's id as a number that a tensor can hold. A user's own image has none, and gets 0."""
    return int.from_bytes(hashlib.sha256(study_id.encode()).digest()[:7]) if study_id else 0


class StudyId(Input):
    def tensors(self, exams: Sequence[Exam], model: InputFormat) -> dict[str, Tensor]:
        keys = [study_key(exam.clinical.get("study_id")) for exam in exams]
        return {"study_key": torch.tensor(keys)}
