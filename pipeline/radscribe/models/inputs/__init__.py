"""What a model may be given beside the frontal image. `teacher.inputs` and `student.inputs` name
them, and a member finds their tensors in its batch."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from torch import Tensor

from radscribe.core.params.group import Group

if TYPE_CHECKING:
    from radscribe.models.encoder.inputs import Exam, InputFormat


class Input(Group):
    """A subclass's fields are its params."""

    @abstractmethod
    def tensors(self, exams: Sequence["Exam"], model: "InputFormat") -> dict[str, Tensor]:
        """Each has a row for every exam. An exam that lacks the input gets zeros."""
