"""Trains the demo's digit classifier on digits that it draws itself.

Writes digits.onnx, labels.txt and seven.png beside this file. Needs numpy, onnx, pillow and torch.
The model takes float32 [N, 1, 28, 28] pixels divided by 255, light on dark or dark on light, and gives probabilities.
"""

import warnings
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import nn

Points = NDArray[np.float64]

FOLDER = Path(__file__).parent
SIDE = 28
CANVAS = 4 * SIDE  # Drawn large and then shrunk, for smooth edges.
TRAINING_PICTURES, TEST_PICTURES = 24_000, 2_000
EPOCHS, BATCH = 4, 64
TRAINING_SEED, TEST_SEED, SAMPLE_SEED = 0, 1, 9

# Ways to write each digit. Points "xy" on a 10 x 10 grid, y downwards, guide a curve; "|" starts another stroke.
HANDS = {
    "zero": ["50 20 04 18 49 78 84 70 40", "40 13 17 49 77 73 50 31"],
    "one": ["40 49", "22 50 | 50 59", "22 50 | 50 59 | 29 89"],
    "two": ["12 30 70 83 46 19 | 19 99", "11 50 82 67 29 07 26 68 99"],
    "three": ["11 40 81 73 34 | 34 85 88 49 08", "10 80 | 80 44 | 44 85 88 49 18"],
    "four": ["20 15 | 15 95 | 70 79", "60 06 | 06 96 | 60 69", "10 04 25 74 | 70 69"],
    "five": ["80 20 | 20 14 | 14 53 86 69 18", "90 31 | 31 23 64 77 49 08"],
    "six": ["70 31 15 29 69 86 54 16", "50 23 17 49 87 75 46 38"],
    "seven": ["10 80 | 80 39", "10 80 | 80 49 | 35 85", "12 10 | 10 41 80 | 80 64 59"],
    "eight": ["71 40 11 34 76 69 29 16 54 71", "44 12 40 72 44 | 44 17 49 77 44"],
    "nine": ["71 40 12 25 64 71 | 71 75 69", "81 40 02 25 74 81 | 81 86 69 18", "71 50 12 24 63 71 | 71 49"],
}
LABELS = list(HANDS)


def rounded(points: Points) -> Points:
    """Chaikin's corner cutting, keeping both ends."""
    for _ in range(2):
        cuts = np.stack([3 * points[:-1] + points[1:], points[:-1] + 3 * points[1:]], axis=1) / 4
        points = np.concatenate([points[:1], cuts.reshape(-1, 2), points[-1:]])
    return points


def distorted_strokes(hand: str, random: np.random.Generator) -> list[Points]:
    # The grid is shaken rather than each stroke, so that strokes that meet stay joined.
    grid = np.indices((10, 10)).transpose(1, 2, 0) + random.normal(0, 0.45, (10, 10, 2))
    lean = np.array([[random.uniform(0.6, 1.15), random.normal(0, 0.12)], [random.normal(-0.08, 0.2), 1]])
    strokes = [np.array([grid[int(x), int(y)] for x, y in map(tuple, stroke.split())]) for stroke in hand.split("|")]
    return [rounded(stroke) @ lean for stroke in strokes]


def draw(hand: str, random: np.random.Generator) -> Image.Image:
    """One digit, light on dark, with a random shape, size, place and pen."""
    strokes = distorted_strokes(hand, random)
    points = np.concatenate(strokes)
    low, high = points.min(axis=0), points.max(axis=0)
    scale = CANVAS * random.uniform(0.52, 0.8) / (high - low).max()
    centre = CANVAS * random.normal(0.5, 0.035, 2)
    pen_width = round(CANVAS * random.uniform(0.045, 0.13))
    picture = Image.new("L", (CANVAS, CANVAS))
    pen = ImageDraw.Draw(picture)
    for stroke in strokes:
        placed = (stroke - (low + high) / 2) * scale + centre
        pen.line(placed.ravel().tolist(), fill=255, width=pen_width)
        for point in placed.tolist():
            pen.circle(point, pen_width / 2, fill=255)
    return picture


def data_set(count: int, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
    random = np.random.default_rng(seed)
    digits = random.integers(len(LABELS), size=count)
    pictures = [draw(random.choice(HANDS[LABELS[digit]]), random).reduce(CANVAS // SIDE) for digit in digits]
    ink = np.array(pictures)[:, None] / 255
    each = (count, 1, 1, 1)
    pixels = ink * random.uniform(0.7, 1, each) + random.normal(0, random.uniform(0, 0.05, each), ink.shape)
    pixels = np.where(random.random(each) < 0.5, pixels, 1 - pixels).clip(0, 1)
    return torch.tensor(pixels, dtype=torch.float32), torch.tensor(digits)


def convolution(inputs: int, outputs: int, size: int, groups: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, padding=size // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


def network() -> nn.Module:
    return nn.Sequential(
        convolution(1, 16, 3),
        nn.MaxPool2d(2),
        convolution(16, 32, 3),
        nn.MaxPool2d(2),
        convolution(32, 32, 3, groups=32),
        convolution(32, 64, 1),
        nn.AvgPool2d(3, stride=2),
        nn.Flatten(),
        nn.Linear(64 * 3 * 3, len(LABELS)),
    )


def train(model: nn.Module, pixels: torch.Tensor, digits: torch.Tensor) -> None:
    batches = [batch for _ in range(EPOCHS) for batch in torch.split(torch.randperm(len(digits)), BATCH)]
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=len(batches))
    for batch in batches:
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(model(pixels[batch]), digits[batch]))
        optimizer.step()
        schedule.step()
    model.eval()


def export(model: nn.Module, path: Path) -> None:
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but unlike its successor it stores no source paths in the file.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            nn.Sequential(model, nn.Softmax(dim=1)).eval(),
            (torch.zeros(1, 1, SIDE, SIDE),),
            str(path),
            input_names=["image"],
            output_names=["probabilities"],
            dynamic_axes={"image": {0: "N"}, "probabilities": {0: "N"}},
            opset_version=17,
            dynamo=False,
        )


def main() -> None:
    torch.manual_seed(TRAINING_SEED)
    torch.set_num_threads(1)  # The order of sums, and so the weights, would otherwise depend on the core count.
    model = network()
    train(model, *data_set(TRAINING_PICTURES, TRAINING_SEED))
    pixels, digits = data_set(TEST_PICTURES, TEST_SEED)
    with torch.no_grad():
        print(f"Accuracy on {len(digits)} new drawings: {(model(pixels).argmax(dim=1) == digits).float().mean():.1%}")
    export(model, FOLDER / "digits.onnx")
    (FOLDER / "labels.txt").write_text("".join(f"{label}\n" for label in LABELS))
    draw(HANDS["seven"][0], np.random.default_rng(SAMPLE_SEED)).save(FOLDER / "seven.png")


if __name__ == "__main__":
    main()
