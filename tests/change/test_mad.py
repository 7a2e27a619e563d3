import numpy as np

from rsclass.change.mad import fit_mad


def test_variates_ignore_a_linear_map_and_expose_outliers():
    generator = np.random.default_rng(0)
    before = generator.normal(size=(3, 5000))
    after = (np.eye(3) + 0.3) @ before + 2 + generator.normal(0, 0.2, before.shape)
    after[:, :250] += [[2], [-2], [0]]

    variates = fit_mad(before, after) @ np.vstack([before, after, np.ones(5000)])

    lengths = np.linalg.norm(variates, axis=0)
    assert lengths[:250].min() > lengths[250:].max()
    assert (variates[:, 250:].var(axis=1) < 1).all()
