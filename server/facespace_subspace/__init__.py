"""PCA, 2DPCA, BDPCA and MPCA on one multilinear core: arrays in, arrays out, and no I/O."""

from facespace_subspace.arrays import LARGEST_SAMPLE, Floats, Ints, SubspaceError
from facespace_subspace.batches import Samples
from facespace_subspace.classes import class_means
from facespace_subspace.compression import LowRank, compress, psnr
from facespace_subspace.discriminant import fit_lda, rank_features
from facespace_subspace.metrics import Metric, MetricName, mad_weights, sequence_distances
from facespace_subspace.mpca import fit_2dpca, fit_bdpca, fit_mpca
from facespace_subspace.pca import fit_pca
from facespace_subspace.ranks import Rank
from facespace_subspace.subspace import Subspace, reconstruction_error

__all__ = [
    "LARGEST_SAMPLE",
    "Floats",
    "Ints",
    "LowRank",
    "Metric",
    "MetricName",
    "Rank",
    "Samples",
    "Subspace",
    "SubspaceError",
    "class_means",
    "compress",
    "fit_2dpca",
    "fit_bdpca",
    "fit_lda",
    "fit_mpca",
    "fit_pca",
    "mad_weights",
    "psnr",
    "rank_features",
    "reconstruction_error",
    "sequence_distances",
]
