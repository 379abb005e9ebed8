from priorly_laplace import LaplaceLikelihood

from priorly.family import check_family


def test_family_matches_numerical_integration():
    check_family(LaplaceLikelihood)
