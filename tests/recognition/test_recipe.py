import json
from dataclasses import asdict

import pytest

from facespace.errors import InvalidInputError
from facespace_server.recognition.calibration.rates import rate_of
from facespace_server.recognition.recipe import CheckedRecipe


def test_a_recipe_reads_as_it_was_asked_and_survives_json():
    recipe = CheckedRecipe("bdpca", rank=(18, 4), metric="amd", p=0.125, class_means=True)
    assert str(recipe) == "bdpca rank=18x4 class_means metric=amd p=0.125"
    assert CheckedRecipe(**json.loads(json.dumps(asdict(recipe)))) == recipe


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"method": "svm"}, "no method 'svm'"),
        ({"rank": (40,)}, "auto makes its own choices"),
        ({"method": "pca", "rank": (4,), "energy": 0.9}, "Give one of them"),
        ({"method": "pca", "rank": (0,)}, "at least 1"),
        ({"method": "bdpca", "rank": (4,)}, "rank of 2 numbers"),
        ({"method": "pca", "energy": float("nan")}, "energy is nan"),
        ({"method": "pca", "iterations": 2}, "Only mpca iterates"),
        ({"method": "pca", "metric": "amd"}, "give vectors"),
        ({"method": "bdpca", "keep": 9, "p": 0.5}, "exponent of amd"),
        ({"method": "mpca", "lda": True, "metric": "mad"}, "lda mixes"),
        ({"method": "2dpca", "colour": True}, "three modes"),
        ({"method": "bdpca", "descriptor": "network"}, "needs a matrix"),
        ({"method": "pca", "descriptor": "texture", "colour": True}, "applies to pixels"),
        ({"false_match_rate": 1}, "false_match_rate is 1"),
    ],
)
def test_a_senseless_recipe_is_refused_with_the_reason(options, reason):
    with pytest.raises(InvalidInputError, match=reason):
        CheckedRecipe(**options)


def test_no_hits_in_a_few_trials_is_not_reported_as_certainty():
    rate = rate_of(0, 100)
    assert (rate.value, rate.low) == (0, 0)
    assert rate.high == pytest.approx(0.037, abs=0.001)
