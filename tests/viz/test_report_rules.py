"""The page's prediction of relabel, compared with relabel's rules on random edits."""

import random
from dataclasses import replace
from importlib.resources import files

from rsclass.landcover.covers import Cover
from rsclass.landcover.edit import apply_edits
from rsclass.landcover.legend import Legend, compute_shade
from rsclass.viz.report.data import describe_relabel_rules

NAMES = [
    *("Forest", "FOREST 2", " forest. ", "Trees", "trees 1", "Water", "built_up", "Snow/Ice"),
    *("Straße", "STRASSE", "ΟΔΟΣ", "οδοσ", "kır", "KIR", "café", "cafe\u0301", "ｓａｎｄ", "森林"),
    *("constructor", "__proto__", "a\u00a0 b", "a b", "Low  vegetation", "lake ٢"),
]
RULES_SCRIPT = files("rsclass.viz.report").joinpath("rules.js").read_text("utf-8")


def create_case(generator):
    """Return a legend, its edited classes, and the fraction of the sample in each class."""
    covers = sorted(generator.choices(list(Cover), k=generator.randint(1, 14)))
    legend = Legend.from_clusters(covers, [generator.random() for _ in covers])
    choices = {
        "name": NAMES + [entry.name for entry in legend],
        "cover": [Cover.TREES, Cover.WATER, generator.choice(list(Cover))],
        "color": ["#123456", "#fedcba", Cover.TREES.color],
    }
    edits = (
        {
            field: generator.choice(values)
            for field, values in choices.items()
            if generator.random() < 0.3
        }
        for _ in legend
    )
    return legend, list(edits), [generator.choice([0.1, generator.random()]) for _ in legend]


def test_page_predicts_relabel(page):
    generator = random.Random(0)
    cases, expected_legends = [], []
    for legend, edits, fractions in (create_case(generator) for _ in range(300)):
        edited = [replace(entry, **edit) for entry, edit in zip(legend, edits)]
        cases.append(
            [
                new.to_json()
                | {"name": edit.get("name", old.name)}  # as typed
                | {"original": old.to_json() | {"fraction": fraction, "doubtful": old.is_doubtful}}
                for old, new, edit, fraction in zip(legend, edited, edits, fractions)
            ]
        )
        mapping, result = apply_edits(legend, edited, fractions)
        expected_legends.append(
            [
                [entry.value, entry.name, entry.cover.label, entry.color, entry.is_doubtful]
                + [old for old, new in mapping.items() if new == entry.value]
                for entry in result
            ]
        )
    script = """return arguments[0].map((rows) => predictLegend(rows, arguments[1]).map(
        (c) => [c.value, c.name, c.cover, c.color, c.isDoubtful, ...c.members]))"""
    assert (
        page.run_script(RULES_SCRIPT + script, cases, describe_relabel_rules()) == expected_legends
    )


def test_saved_prediction_is_not_changed_by_relabel():
    """The saved file has the predicted covers and colours, and not only the user's edits."""
    generator = random.Random(1)
    for legend, edits, fractions in (create_case(generator) for _ in range(300)):
        edited = [replace(entry, **edit) for entry, edit in zip(legend, edits)]
        mapping, predicted = apply_edits(legend, edited, fractions)
        styles = {entry.value: {"cover": entry.cover, "color": entry.color} for entry in predicted}
        saved = [replace(entry, **styles[mapping[entry.value]]) for entry in edited]
        result = apply_edits(legend, saved, fractions).legend
        assert [(c.cover, c.color) for c in result] == [(c.cover, c.color) for c in predicted]


def test_page_computes_the_same_shades(page):
    cases = [
        (c.color, rank, count) for c in Cover for count in range(1, 42, 2) for rank in range(count)
    ]
    script = "return arguments[0].map((values) => computeShade(...values))"
    assert page.run_script(RULES_SCRIPT + script, cases) == [compute_shade(*case) for case in cases]
