#!/bin/sh
# Runs every test of a finished build, on each instruction set that this CPU has.
set -eu

build=$1
python=.venv/bin/python
export PYTHONPATH="$PWD/$build/python"
pytest="$python -m pytest -q --numprocesses ${2:-auto}"

instruction_sets=$($python -c 'import runnel; print(runnel.devices()[0].details["instruction sets"].replace(",", ""))')
echo "== C++ tests, which try each instruction set themselves"
"$build/tests/runnel_tests" --gtest_brief=1

for isa in $instruction_sets; do
  echo "== Python tests on $isa"
  RUNNEL_ISA=$isa $pytest -m "not any_isa"
done

echo "== Tests that no instruction set affects"
$pytest -m any_isa
