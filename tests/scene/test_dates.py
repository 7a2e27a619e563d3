import numpy as np
import pytest

import rsclass
from rsclass.scene.dates import find_date
from tests.rasters import write_raster


@pytest.mark.parametrize(
    "name",
    [
        "S2_20200219",
        "T33TWL_20200219T100031_B02",
        "ortho_20200219103000",
        "2020-02-19-00_00_2020-02-19-23_59_Sentinel-2_L2A_B04_(Raw)",
        "farm_2020_02_19",
        "farm 2020.2.19",
        "LC08_L2SP_190028_20200219_20200822_02_T1",
        "tile_12345678_19999999_20200219",
        "farm_19Feb2020",
        "farm 19th February 2020",
        "farm_3_Feb_19_2020",
        "February 19, 2020",
        "2020-FEB-19",
        "farm_19.02.2020",
        "farm_02-19-2020",
        "MOD09GA.A2020050.h18v04.061.2020335020304",
        "MOD09GA.061_sur_refl_b01_doy2020050_aid0001",
        "HLS.S30.T33TWL.2020050T100031.v2.0",
        "LC81900282020050LGN00",
        "ndvi_2020_doy50",
        "20FEB19103000-M2AS-012345678010_01_P001",
    ],
)
def test_date_is_found_in_file_name(name):
    assert find_date(name) == "2020-02-19"


@pytest.mark.parametrize(
    "name",
    [
        "farm_03-04-2020",
        "farm_2020",
        "farm_2020_02",
        "tile_20991024",
        "tile_2020_1_2",
        "tile_500000_2020050",
        "export-0000020480-0000010240",
        "farm_20200230",
        "MOD09GA.A2021366",
        "denmark_12_2020",
    ],
)
def test_ambiguous_or_invalid_date_is_not_found(name):
    assert find_date(name) is None


def test_scene_without_metadata_has_the_date_of_its_file_name(tmp_path):
    path = tmp_path / "farm_19Feb2020.tif"
    write_raster(path, np.ones((3, 8, 8), np.uint16))

    assert rsclass.open_scene(path).date == "2020-02-19"
