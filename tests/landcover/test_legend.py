from rsclass.landcover.covers import Cover
from rsclass.landcover.legend import Legend

COVERS = [Cover.WATER, Cover.TREES, Cover.TREES]


def test_clusters_of_one_cover_are_numbered_and_shaded_dark_to_light():
    water, dark, light = Legend.from_clusters(COVERS, [0.9, 0.8, 0.4])
    assert [water.name, dark.name, light.name] == ["Water", "Trees 1", "Trees 2"]
    assert water.color == Cover.WATER.color
    assert sum(dark.rgb) < sum(light.rgb)
    assert (dark.is_doubtful, light.is_doubtful) == (False, True)


def test_merge_by_cover_weights_confidence_by_fraction():
    merged = Legend.from_clusters(COVERS, [0.9, 0.8, 0.4]).merge_by_cover([0.2, 0.6, 0.2])
    assert [(c.value, c.name, c.confidence) for c in merged] == [
        (1, "Water", 0.9),
        (2, "Trees", 0.7),
    ]


def test_unnamed_classes_are_numbered_in_distinct_colours():
    legend = Legend.from_clusters([Cover.UNKNOWN] * 255, [0] * 255)
    assert legend.classes[2].name == "Class 3"
    assert len({entry.color for entry in legend}) == 255
