"""A scorer that likes a long report for a bright image."""

import torch

from radscribe.core.params.group import Group
from radscribe.models.encoder.inputs import first_images
from radscribe.models.scorer.interface import Scorer


class LengthParams(Group):
    usual_length: int = 100


class Length(Scorer):
    Params, kind = LengthParams, "length"

    def __init__(self, usual_length):
        super().__init__()
        self.usual_length = usual_length

    @classmethod
    def fit(cls, params, context):
        return cls(params.usual_length)

    def encode_studies(self, batch):
        return at_angle(first_images(batch).float().mean((1, 2)) / 255)

    def encode_reports(self, reports):
        return at_angle(torch.tensor([len(report) / self.usual_length for report in reports]))

    def write_files(self, folder):
        return {"usual_length": self.usual_length}

    @classmethod
    def restore(cls, folder, described, graphs):
        return cls(described["usual_length"])


def at_angle(angles):
    return torch.stack([angles.cos(), angles.sin()], 1)
