"""Draw docs/images/olinda.png: the sample scene in true colour, next to its cover map."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

import rsclass

ROOT = Path(__file__).parent.parent
SCENE_PATH = ROOT / "sample_data" / "olinda.tif"


def main() -> None:
    rgb = rsclass.open_scene(SCENE_PATH, bands="red,green,blue").to_xarray().values
    low, high = np.percentile(rgb, [0.5, 99], axis=(1, 2), keepdims=True)
    true_colour = np.clip((rgb - low) / (high - low), 0, 1).transpose(1, 2, 0) ** 0.8
    model = rsclass.fit(SCENE_PATH)
    palette = np.zeros((256, 3), np.uint8)
    for entry in model.legend:
        palette[entry.value] = entry.rgb
    images = {
        "Olinda, Brazil: Landsat 7": true_colour,
        "rsclass classify, with no options": palette[rsclass.predict(SCENE_PATH, model).values],
    }

    figure = Figure((9.4, 4.2), dpi=100, layout="constrained")
    for axes, (title, image) in zip(figure.subplots(1, 2), images.items()):
        axes.imshow(image)
        axes.set_title(title)
        axes.set_axis_off()
    handles = [Patch(color=entry.color, label=entry.name) for entry in model.legend]
    figure.legend(handles=handles, loc="outside right center", frameon=False)
    figure.savefig(ROOT / "docs" / "images" / "olinda.png")


if __name__ == "__main__":
    main()
