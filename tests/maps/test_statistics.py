import json

import pytest

import rsclass
from rsclass.maps.statistics import MapStatistics
from tests.commands import OLINDA


def test_deserialised_statistics_add_up(tmp_path):
    summary = rsclass.classify(OLINDA, tmp_path / "map.tif", k=3, sample=2000, figure=False)
    legend = summary.model.legend
    document = json.loads(json.dumps(summary.statistics.to_json(legend)))
    statistics = MapStatistics.from_json(document, summary.model)

    total_rows = (statistics + statistics).to_rows(legend)

    for total, row in zip(total_rows, summary.rows, strict=True):
        assert (total.pixels, total.hectares) == (2 * row.pixels, 2 * row.hectares)
        assert total.percent == row.percent
        assert total.means == pytest.approx(row.means)
