"""Rendered shapes, of which whole combinations of colour and shape are held out."""

import csv

import numpy as np
from PIL import Image, ImageDraw

COLOURS = {"red": (220, 40, 40), "green": (40, 190, 60), "blue": (50, 80, 230), "yellow": (235, 220, 50)}
COLOURS |= {"purple": (160, 60, 200), "white": (240, 240, 240)}
SHAPES = ("circle", "square", "triangle", "cross")
NAMES = [f"{colour} {shape}" for colour in COLOURS for shape in SHAPES]
UNSEEN = ["red triangle", "red cross", "green square", "blue circle", "blue cross", "yellow square", "white triangle"]


def render(name, random, size=64):
    colour, shape = name.split()
    image = Image.new("RGB", (256, 256), tuple(random.integers(20, 60) + random.integers(0, 10, 3)))
    draw, (x, y), r = ImageDraw.Draw(image), random.uniform(116, 140, 2), random.uniform(76, 100)
    fill = tuple(np.clip(COLOURS[colour] + random.integers(-15, 16, 3), 0, 255))
    if shape == "circle":
        draw.circle((x, y), r, fill)
    elif shape == "triangle":
        draw.polygon([(x, y - r), (x + r, y + r), (x - r, y + r)], fill)
    else:
        for across, down in [(r, r)] if shape == "square" else [(r, r / 3), (r / 3, r)]:
            draw.rectangle((x - across, y - down, x + across, y + down), fill)
    return image.resize((size, size), Image.Resampling.BICUBIC)


def write(root, photos=20):
    """`train/`, `test/` and `classes.csv`."""
    random = np.random.default_rng(0)
    for split, names in (("train", [name for name in NAMES if name not in UNSEEN]), ("test", NAMES)):
        for name in names:
            (root / split / name).mkdir(parents=True)
            for number in range(photos):
                render(name, random).save(root / split / name / f"{number}.png")
    with (root / "classes.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("name", "text"), *((name, f"a {name} on a dark ground") for name in NAMES)])
    return root


def nearest(pictures):
    """For each picture, the class whose average rendering it is most like: a judge that learns nothing."""
    random, size = np.random.default_rng(1), pictures.shape[1]
    averages = np.array([np.mean([render(name, random, size) for _ in range(20)], axis=0) for name in NAMES])
    return [NAMES[np.sum((averages - picture) ** 2, axis=(1, 2, 3)).argmin()] for picture in pictures]
