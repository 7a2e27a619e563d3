"""Edit the legend in the report, save it, and apply it with relabel."""

import csv
import shlex
import shutil

import pytest

from tests.class_maps import SPECIAL_CHARACTER_NAMES, create_three_class_map
from tests.commands import read_legend_rows, run_command

CLASS_POSITIONS = (0.9, 0.08), (0.9, 0.33), (0.9, 0.8)


@pytest.fixture(scope="module")
def map_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("editing")
    path = create_three_class_map(directory, "--report")
    (directory / "scene.tif").unlink()  # relabel must not need it
    return path


def select_columns(rows):
    return [(row["name"], row["cover"], row["color"]) for row in rows]


def save_and_relabel(page, map_path, directory):
    """Run the command that the page shows, in a copy of the map's directory."""
    shutil.copytree(map_path.parent, directory, dirs_exist_ok=True)
    shutil.copy(page.save_legend(), directory)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        result = run_command(*shlex.split(page.find_element("#command").text)[1:], "--no-figure")
    assert "differ" not in result.stderr
    return directory / "map-final.tif"


def test_saved_file_has_edits_from_before_navigation(page, map_path):
    page.open_report(map_path)
    page.set_name(0, "Marsh")
    page.set_color(0, "#123456")
    page.browser.get("about:blank")
    page.browser.back()
    page.wait_until_ready()
    page.set_name(1, "Heath")
    legend = page.get_legend()
    assert legend[0] == ("Marsh", "unknown", "#123456") and legend[1][0] == "Heath"
    with page.save_legend().open(encoding="utf-8-sig", newline="") as file:
        assert select_columns(csv.DictReader(file)) == legend


def test_chosen_color_survives_cover_change_and_merge(page, map_path, tmp_path):
    page.open_report(map_path)
    page.set_color(1, "#123456")
    page.set_cover(1, "trees")
    assert page.get_legend()[1] == ("Class 2", "trees", "#123456")
    page.set_cover(0, "water")
    page.set_name(1, "Class 1")
    assert [color for _, _, color in page.get_legend()[:2]] == ["#123456"] * 2
    assert page.get_texts(".note")[0] == "Merges with 2: 50.0% in total."
    shown_legend = page.get_legend()[1:]
    rows = read_legend_rows(save_and_relabel(page, map_path, tmp_path))
    assert select_columns(rows) == shown_legend


def test_undo_reverts_one_edit_and_a_discard(page, map_path):
    page.open_report(map_path)
    original = page.get_legend()
    page.set_name(0, "Marsh")
    renamed = page.get_legend()
    page.set_cover(1, "bare")
    page.find_element("#undo").click()
    assert page.get_legend() == renamed
    page.find_element("#discard").click()
    assert page.get_legend() == original
    page.find_element("#undo").click()
    assert page.get_legend() == renamed


def test_edits_survive_a_blocked_download_and_reload(page, map_path):
    page.open_report(map_path)
    page.run_script("HTMLAnchorElement.prototype.click = () => {}")
    page.set_name(2, "Dunes")
    page.find_element("#save").click()
    page.browser.refresh()
    page.wait_until_ready()
    assert page.get_legend()[2][0] == "Dunes" and page.find_element("#edit-status").is_displayed()


def test_page_warns_after_saving_if_storage_fails(page, map_path):
    page.open_report(map_path)
    assert not page.has_unload_warning()
    page.run_script("Storage.prototype.setItem = () => { throw new Error('quota') }")
    page.set_name(2, "Dunes")
    page.save_legend()
    assert page.has_unload_warning() and "cannot keep" in page.find_element("#edit-status").text


def test_table_map_and_charts_show_the_result_of_relabel(page, map_path, tmp_path):
    page.open_report(map_path)
    page.set_name(0, "Forest")
    assert page.get_legend()[0] == ("Forest", "trees", "#2b7337")
    assert page.get_texts(".note")[0] == "This name sets the cover to trees."
    page.set_cover(1, "trees")
    page.set_cover(2, "trees")
    legend = page.get_legend()
    colors = [color for _, _, color in legend]
    assert len(set(colors)) == 3 and page.get_screen_colors(*CLASS_POSITIONS) == colors
    assert page.evaluate_all("#spectra [data-value='1']", "element.style.color") == [
        "rgb(43, 115, 55)"
    ]
    assert select_columns(read_legend_rows(save_and_relabel(page, map_path, tmp_path))) == legend


def test_command_is_hidden_after_another_edit_and_blank_name_is_not_saved(page, map_path):
    page.open_report(map_path)
    page.set_name(0, "Marsh")
    saved_path = page.save_legend()
    assert page.find_element("#command").text == (
        "rsclass relabel map.tif --legend map.edited.csv -o map-final.tif --report"
    )
    saved_path.unlink()
    for name in "   ", "#N/A":
        page.set_name(0, name)
        page.find_element("#save").click()
        assert page.get_texts(".note")[0].endswith("Enter a name.")
        assert not page.find_element("#command").is_displayed() and not saved_path.exists()


def test_names_stay_text_and_imagery_is_copied(page, map_path, tmp_path):
    page.open_report(map_path)
    for index, name in enumerate(SPECIAL_CHARACTER_NAMES):
        page.set_name(index, name)
    output_map = save_and_relabel(page, map_path, tmp_path)
    assert "'=1+1" in (tmp_path / "map.edited.csv").read_text("utf-8")
    page.discard_edits()
    page.open_report(output_map)
    assert [name for name, _, _ in page.get_legend()] == SPECIAL_CHARACTER_NAMES
    assert page.browser.title == "Land cover of scene"
    assert page.get_screen_colors((0.2, 0.08)) == ["#000000"]
    method = page.find_element("#provenance").text
    assert "Legend edited in map.edited.csv" in method and "scene.tif" in method
