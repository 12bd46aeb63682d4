"""How good a regressor's answers are."""

from torch import Tensor


def regression_scores(
    values: Tensor, estimates: Tensor, lower: Tensor, upper: Tensor
) -> dict[str, float]:
    """In the label's own unit. R2 is 0 where all `values` are alike."""
    error, variance = (estimates - values).square().mean(), values.var(correction=0)
    return {
        "r2": float(1 - error / variance) if variance else 0.0,
        "rmse": float(error.sqrt()),
        "mae": float((estimates - values).abs().mean()),
        "coverage": float(((lower <= values) & (values <= upper)).double().mean()),
        "width": float((upper - lower).mean()),
    }
