"""One random model for each kind of wrapper. `python -m bench random-pipelines` tries 200."""

import pytest
from pipeline_fixtures import people

from bench.pipeline_agreement import compare
from bench.random_pipelines import WRAPPERS


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(len(WRAPPERS)))
def test_labels_and_scores_agree_on_the_thresholds(seed, tmp_path):
    assert compare(seed, *people(), tmp_path).on_thresholds > 0
