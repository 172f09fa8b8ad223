import numpy as np
import pytest
import torch
from torch import nn

from radscribe import InputError
from radscribe.core.params.profile import Schedule
from radscribe.training.device import Runtime
from radscribe.training.gather import encode_in_parts
from radscribe.training.loop import TrainingData, batch_indices, fit

POINTS = torch.randn(30, 4, generator=torch.Generator().manual_seed(0))


class Regression(nn.Linear):
    largest = 0

    def forward(self, batch):
        self.largest = max(self.largest, len(batch["x"]))
        return {"error": (super().forward(batch["x"]) - batch["x"].square()).square().mean()}


def trained(scratch, micro_batch_size):
    def collate(rows, rngs):
        return {"x": POINTS[list(rows)] + torch.tensor([[rng.random()] for rng in rngs])}

    torch.manual_seed(0)
    model = Regression(4, 4)
    rates = {"learning_rate": 0.1, "backbone_learning_rate": 0, "checks": 1}
    sizes = {"batch_size": 11, "micro_batch_size": micro_batch_size}
    fit(
        model,
        TrainingData(5, lambda step: batch_indices(30, step, 11, 0), collate),
        Schedule(epochs=1, min_steps=5, max_steps=5, **rates, **sizes),
        pretrained=[],
        validate=lambda: None,
        seed=0,
        runtime=Runtime(),
        scratch=scratch,
        name="model",
    )
    return model


def test_micro_batches_train_as_the_whole_batch_does(tmp_path):
    whole, in_parts = trained(tmp_path, None), trained(tmp_path, 4)
    assert (whole.largest, in_parts.largest) == (11, 4)
    torch.testing.assert_close(in_parts.state_dict(), whole.state_dict())


def test_a_loss_that_is_not_finite_in_any_micro_batch_is_named(tmp_path, monkeypatch):
    factors = iter([1, torch.nan, 1])

    def forward(model, batch):
        return {"fine": model.bias.sum(), "broken": model.bias.sum() * next(factors)}

    monkeypatch.setattr(Regression, "forward", forward)
    with pytest.raises(InputError, match=r"step 1: the loss is not finite \(broken\)"):
        trained(tmp_path, 4)


def test_a_contrastive_loss_keeps_its_gradients_when_encoded_in_parts():
    tower = nn.Sequential(nn.Linear(4, 4), nn.Tanh())

    def gradients(size):
        rows = encode_in_parts(tower, POINTS, size)
        return torch.autograd.grad((rows @ rows.T).logsumexp(1).mean(), [*tower.parameters()])

    torch.testing.assert_close(gradients(7), gradients(None))


@pytest.mark.parametrize(("count", "size"), [(10, 4), (3, 8), (6, 6), (1, 2)])
def test_every_epoch_draws_every_example_once(count, size):
    drawn = np.concatenate([batch_indices(count, step, size, 1) for step in range(count)])
    assert (np.sort(drawn.reshape(size, count)) == np.arange(count)).all()
