"""Small models of one TFLite operator each, with seeded inputs."""

from tflite_cases import arithmetic, layers, movement, recurrent
from tflite_cases.making import CASES

__all__ = ["CASES"]

for module in [arithmetic, movement, layers, recurrent]:
    for add_family in module.FAMILIES:
        add_family()
