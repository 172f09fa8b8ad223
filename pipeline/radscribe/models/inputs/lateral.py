"""The lateral view as an image of its own, for a member that scores it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from radscribe.models.encoder.inputs import Exam, InputFormat
from radscribe.models.inputs import Input


class Lateral(Input):
    def tensors(self, exams: Sequence[Exam], model: InputFormat) -> dict[str, Tensor]:
        """`lateral` [studies, size, size] and its mask, `has_lateral` [studies]."""
        images = torch.zeros(len(exams), *exams[0].pixels[0].shape, dtype=torch.uint8)
        has_lateral = ["lateral" in exam.views for exam in exams]
        for row, exam in enumerate(exams):
            if has_lateral[row]:
                images[row] = torch.tensor(exam.pixels[exam.views.index("lateral")])
        return {"lateral": images, "has_lateral": torch.tensor(has_lateral)}
