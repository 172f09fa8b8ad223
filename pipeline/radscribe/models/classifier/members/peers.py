"""Further networks, on the backbones of `encoder.peers`. They train as the supervised one does."""

from typing import TYPE_CHECKING

from radscribe.models.classifier.members import Member, MemberParams
from radscribe.models.encoder.network import Encoder
from radscribe.models.encoder.training import train_network

if TYPE_CHECKING:
    from radscribe.models.training_context import TrainingContext


class Peers(Encoder):
    @classmethod
    def fit(cls, params: MemberParams, context: "TrainingContext") -> list[Member]:
        seed, backbones = context.params.seed, context.params.active_profile.encoder.peers
        return [
            train_network(context, f"peer {number}", context.train, seed + 1000 * number, backbone)
            for number, backbone in enumerate(backbones, 1)
        ]
