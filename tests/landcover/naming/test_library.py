import re

import numpy as np

from rsclass.landcover.covers import COVERS_BY_LABEL
from rsclass.landcover.naming.library import SpectralMixture, compute_log_reflectance
from rsclass.landcover.naming.tables import parse_spectrum, read_table


def test_gradient_matches_finite_differences():
    mixture = SpectralMixture(read_table("surfaces"), [1, 2, 3])
    log_values = compute_log_reflectance(np.array([[0.07], [0.05], [0.3]]))
    step = 0.01 * np.eye(3)

    finite_differences = (
        mixture.compute_derivatives(log_values + step)[0]
        - mixture.compute_derivatives(log_values - step)[0]
    ) / 0.02

    np.testing.assert_allclose(
        mixture.compute_derivatives(log_values)[1][0], finite_differences, rtol=0.05, atol=0.05
    )


def test_surface_midpoint_has_highest_density_under_its_cover():
    # Mixed and shaded surfaces overlap others, and only their context identifies them.
    overlapping = re.compile("suburb|bright roofs|^shaded|patchy|^thin over|^on (vegetation|soil)")
    table = [row for row in read_table("surfaces") if not overlapping.search(row["surface"])]
    mixture = SpectralMixture(table, list(range(6)))
    endpoints = (
        np.array([[parse_spectrum(row["from"]), parse_spectrum(row["to"])] for row in table]) / 100
    )

    best = mixture.compute_densities(compute_log_reflectance(endpoints).mean(axis=1).T).argmax(
        axis=0
    )

    assert [mixture.rows[component]["cover"] for component in best] == [
        row["cover"] for row in table
    ]


def test_every_cover_has_a_surface():
    assert {row["cover"] for row in read_table("surfaces")} == set(COVERS_BY_LABEL) - {"unknown"}
