import pytest
import torch

from orchestrator.engines.balance import NormedOutput


def lopsided(seed):
    """With loud features that all rows weigh alike, a dead feature and a constant column."""
    torch.manual_seed(seed)
    gain, shift, rows = torch.randn(64), torch.randn(64) / 10, torch.randn(500, 64) / 4
    gain[:3] *= 100
    rows[:, :3] = 0.1 + rows[:, :3] / 100
    gain[3] = shift[3] = 0
    rows[:, 4] = 1
    return NormedOutput(gain, shift, rows), torch.randn(200, 64)


def in_int8(vectors):
    step = vectors.abs().amax(1, keepdim=True) / 127
    return (vectors / step).round() * step


def log_probabilities(layer, states, rounded=torch.clone):
    return (rounded(layer.gain * states + layer.shift) @ rounded(layer.rows).T).log_softmax(1)


@pytest.mark.parametrize("seed", range(5))
def test_balancing_keeps_the_probabilities_and_shrinks_the_rounding_error(seed):
    layer, states = lopsided(seed)
    exact = log_probabilities(layer, states)
    torch.testing.assert_close(
        log_probabilities(layer.balanced(), states), exact, atol=1e-4, rtol=0
    )
    plain, balanced = (
        (log_probabilities(form, states, in_int8) - exact).norm()
        for form in (layer, layer.balanced())
    )
    assert balanced < plain / 5
