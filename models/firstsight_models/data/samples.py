"""Photos that scikit-image ships. They calibrate and check int8 graphs without any data of the user's."""

from importlib.resources import files
from pathlib import Path

from firstsight.images import Pixels
from firstsight.manifest import Preprocessing
from firstsight_models.data.features import pixels_of

CALIBRATION = (
    "astronaut.png",
    "camera.png",
    "coffee.png",
    "coins.png",
    "grass.png",
    "hubble_deep_field.jpg",
    "logo.png",
    "motorcycle_left.png",
    "page.png",
    "retina.jpg",
)
CHECK = ("chelsea.png", "rocket.jpg", "motorcycle_right.png", "ihc.png", "brick.png", "clock_motion.png")


def sample(name: str) -> Path:
    return Path(str(files("skimage") / "data" / name))


def check_photos() -> list[Path]:
    return list(map(sample, CHECK))


def sample_pixels(names: tuple[str, ...], preprocessing: Preprocessing) -> list[Pixels]:
    return [pixels_of(sample(name), preprocessing) for name in names]


def calibration_pixels(preprocessing: Preprocessing) -> list[Pixels]:
    """Each photo whole and in close-up."""
    close_up = preprocessing.model_copy(update={"crop": 0.5})
    return sample_pixels(CALIBRATION, preprocessing) + sample_pixels(CALIBRATION, close_up)
