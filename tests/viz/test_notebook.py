from dataclasses import replace

import rsclass
from rsclass.landcover.legend import Legend
from tests.rasters import make_noise, write_raster


def test_html_tables_escape_names(tmp_path):
    scene = write_raster(tmp_path / "<i>.tif", make_noise(2, 9, 9), ["<b>", "other"])
    model = rsclass.fit(scene, k=2)
    legend = Legend(tuple(replace(entry, name="<script>&") for entry in model.legend))
    model = replace(model, legend=legend)
    map_result = rsclass.classify(scene, tmp_path / "map.tif", model=model, figure=False)
    batch_result = rsclass.batch(scene, tmp_path / "out", model=model, figure=False)

    for result in (legend, model, map_result, batch_result):
        html = result._repr_html_()
        assert html.count("&lt;script&gt;&amp;") == 2 and legend.classes[1].color in html
        assert not any(tag in html for tag in ("<script", "<b>", "<i>"))


def test_title_replaces_the_default_caption(tmp_path):
    scene = write_raster(tmp_path / "scene.tif", make_noise(2, 9, 9))
    untitled = rsclass.classify(scene, tmp_path / "map.tif", k=2)
    titled = rsclass.relabel(tmp_path / "map.tif", tmp_path / "new.tif", title="<Olinda>\n2001")
    batch = rsclass.batch(scene, tmp_path / "out", k=2, figure=False, title="<Olinda> 2001")

    assert titled.files["figure"].read_bytes() != untitled.files["figure"].read_bytes()
    for result in (titled, batch):
        assert "&lt;Olinda&gt; 2001" in result._repr_html_()
