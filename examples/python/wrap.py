"""Puts resizing and scaling in front of the model in ../digits and a choice behind it, and compiles them as one."""

from pathlib import Path

import runnel
from runnel import ops

digits = runnel.load(Path(__file__).parents[1] / "digits" / "digits.onnx")

builder = runnel.Builder()
pixels = builder.input("pixels", "uint8", ("height", "width"))
image = ops.Resize(pixels[None, None].astype("float32") / 255, sizes=[1, 1, 28, 28], mode="linear")
builder.output("digit", builder.call(digits, image)["probabilities"].argmax())
model = builder.build()

# On tensors that belong to no builder, the same operations compute at once.
stroke = ops.Pad(runnel.full((40, 4), 255, "uint8"), [8, 26, 8, 26])
print("It is a", model.run({"pixels": stroke})["digit"])
