"""The four methods as scikit-learn transformers. Only this module needs scikit-learn."""

from abc import ABC, abstractmethod
from math import prod
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray

from facespace_subspace.arrays import Floats, SubspaceError, as_rows
from facespace_subspace.mpca import fit_2dpca, fit_bdpca, fit_mpca
from facespace_subspace.pca import fit_pca
from facespace_subspace.ranks import Rank
from facespace_subspace.subspace import Subspace

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "facespace_subspace.estimators needs scikit-learn 1.6 or later. "
        "Install it with: pip install 'facespace[sklearn]'"
    ) from error

__all__ = ["BDPCA", "MPCA", "PCA", "TwoDPCA"]


class _SubspaceTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """Stacks of samples in, flat float32 features out. The fit is kept as `subspace_`."""

    _takes_vectors = True

    def __init__(
        self, rank: Rank | None = None, *, energy: float | None = None, clip: bool = False
    ) -> None:
        self.rank = rank
        self.energy = energy
        self.clip = clip

    @abstractmethod
    def _fit_subspace(self, samples: NDArray[Any]) -> Subspace: ...

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit to (n, *shape) samples. `y` is ignored."""
        samples = validate_data(self, X, allow_nd=True, ensure_min_samples=1 if self.clip else 2)
        self.subspace_ = self._fit_subspace(samples)
        self._n_features_out = prod(self.subspace_.feature_shape)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The (n, d) features of (n, *shape) samples: `subspace_.project`, flattened by rows."""
        check_is_fitted(self, "subspace_")
        samples = validate_data(self, X, allow_nd=True, reset=False)
        return self.subspace_.project(samples).reshape(len(samples), -1)

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """The (n, *shape) samples that (n, d) features stand for."""
        check_is_fitted(self, "subspace_")
        features = as_rows(X, "features")
        if features.shape[1] != self._n_features_out:
            raise SubspaceError(
                f"The rows have {features.shape[1]} features, but this model gives "
                f"{self._n_features_out}. Give rows that its transform returned."
            )
        return self.subspace_.reconstruct(features.reshape(-1, *self.subspace_.feature_shape))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = self._takes_vectors
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class PCA(_SubspaceTransformer):
    """`fit_pca`: samples of any shape give `rank` features."""

    def _fit_subspace(self, samples: NDArray[Any]) -> Subspace:
        return fit_pca(samples, self.rank, energy=self.energy, clip=self.clip)


class TwoDPCA(_SubspaceTransformer):
    """`fit_2dpca`: (n, height, width) images give height x `rank` features."""

    _takes_vectors = False

    def _fit_subspace(self, samples: NDArray[Any]) -> Subspace:
        return fit_2dpca(samples, self.rank, energy=self.energy, clip=self.clip)


class BDPCA(_SubspaceTransformer):
    """`fit_bdpca`: (n, height, width) images give `rank[0]` x `rank[1]` features."""

    _takes_vectors = False

    def _fit_subspace(self, samples: NDArray[Any]) -> Subspace:
        return fit_bdpca(samples, self.rank, energy=self.energy, clip=self.clip)


class MPCA(_SubspaceTransformer):
    """`fit_mpca`: tensors of any order give as many features as the product of `rank`."""

    def __init__(
        self,
        rank: Rank | None = None,
        *,
        energy: float | None = None,
        clip: bool = False,
        iterations: int = 1,
    ) -> None:
        super().__init__(rank, energy=energy, clip=clip)
        self.iterations = iterations

    def _fit_subspace(self, samples: NDArray[Any]) -> Subspace:
        return fit_mpca(
            samples, self.rank, energy=self.energy, clip=self.clip, iterations=self.iterations
        )
