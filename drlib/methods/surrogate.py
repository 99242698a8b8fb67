"""A Gaussian process over the unit cube, and where it suggests looking next."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import torch
from botorch import acquisition as acq
from botorch.acquisition.analytic import LogProbabilityOfImprovement
from botorch.exceptions import BotorchWarning, ModelFittingError
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from botorch.utils.sampling import manual_seed
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.utils.warnings import NumericalWarning

from drlib.learning.threads import one_thread

UCB_BETA = 4.0
"""The bound is two standard deviations above the mean."""


class Surrogate:
    """Fitted to returns at (trials, dimensions) points, with the noise level learned as well."""

    def __init__(self, points: np.ndarray, returns: np.ndarray, seed: int = 0) -> None:
        self._seed = seed
        self._points = torch.tensor(points, dtype=torch.float64)
        self._best = float(returns.max())
        with self._repeatable():
            # SingleTaskGP standardizes the returns itself.
            self._gp = SingleTaskGP(
                self._points, torch.tensor(returns, dtype=torch.float64)[:, None]
            )
            with suppress(ModelFittingError):  # The priors' values then serve for one proposal.
                fit_gpytorch_mll(ExactMarginalLogLikelihood(self._gp.likelihood, self._gp))

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and standard deviation of the expected return."""
        with torch.no_grad():
            posterior = self._gp.posterior(torch.tensor(points)[:, None])
            return posterior.mean.numpy().ravel(), posterior.variance.sqrt().numpy().ravel()

    def expected_improvement(self, points: np.ndarray) -> np.ndarray:
        """Over the best return so far."""
        with torch.no_grad():
            return self._acquisition("ei", 1)(torch.tensor(points)[:, None]).exp().numpy()

    def propose(self, acquisition: str, count: int) -> np.ndarray:
        """The (count, dimensions) points that maximize an acquisition function, or the `mean`."""
        cube = torch.tensor([[0.0], [1.0]], dtype=torch.float64).expand(2, self._points.shape[1])
        with self._repeatable():
            function = self._acquisition(acquisition, count)
            points, _ = optimize_acqf(
                function, cube, count, num_restarts=10, raw_samples=512, sequential=True
            )
        return points.numpy()

    def _acquisition(self, name: str, count: int) -> acq.AcquisitionFunction:
        if name == "mean":
            return acq.PosteriorMean(self._gp)
        if name == "noisy_ei":
            return acq.qLogNoisyExpectedImprovement(self._gp, self._points)
        # The closed forms take no pending points, so several proposals need the sampled ones.
        closed_form, sampled, argument = {
            "ei": (acq.LogExpectedImprovement, acq.qLogExpectedImprovement, self._best),
            "pi": (LogProbabilityOfImprovement, acq.qProbabilityOfImprovement, self._best),
            "ucb": (acq.UpperConfidenceBound, acq.qUpperConfidenceBound, UCB_BETA),
        }[name]
        return (closed_form if count == 1 else sampled)(self._gp, argument)

    @contextmanager
    def _repeatable(self) -> Iterator[None]:
        with one_thread(), manual_seed(self._seed), warnings.catch_warnings():
            # These report retries and jitter that BoTorch has already dealt with.
            for category in (BotorchWarning, NumericalWarning, RuntimeWarning):
                warnings.simplefilter("ignore", category)
            yield
