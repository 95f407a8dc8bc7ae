#!/bin/sh
# Tests and times the CUDA device, with no compiler and no network. Arguments name the parts (default: all), each of
# which gets nine minutes. It takes the wheels in dist/, and the rest from $PYTHON's own packages; see docs/gpu.md.
set -eu
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
parts="models operators tflite bench compiled-1 compiled-64"

for part in "$@"; do
  case " $parts " in
    *" $part "*) ;;
    *) echo "there is no part \"$part\"; the parts are $parts" >&2 && exit 2 ;;
  esac
done

if ls dist/*.whl > /dev/null 2>&1; then
  site=$PWD/build/gpu-check
  rm -rf "$site"
  $python -m pip install --quiet --no-index --no-deps --no-compile --target "$site" dist/*.whl
  # Where the plug-in would find NVIDIA's packages after an ordinary install.
  ln -s "$($python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia" "$site/nvidia"
  export PYTHONPATH="$site"
fi

# Without a GPU this fails and says why, where the tests would only be skipped.
$python -m runnel run examples/digits/digits.onnx examples/digits/seven.png --device cuda > /dev/null
$python -m runnel devices

run() { timeout --verbose 9m "$python" -m "$@"; }

# Files are named because the others import packages that a GPU's machine need not have. Pictures are decoded on the CPU.
run_tests() {
  files=$(for name in "$@"; do echo tests/python/test_$name.py; done)
  run pytest -q --tb=short --numprocesses auto --maxprocesses 12 \
    -m gpu -k "not image_decoder and not ImageDecoder" $files
}

run_part() {
  case $1 in
    models) run_tests cuda cuda_models compiled decoding exported_models limits load onnx_public_models public_models \
      run session ;;
    operators) run_tests onnx_suite 'operators_*' pool_sizes ;;
    tflite) run_tests tflite_control tflite_operators ;;
    bench) run bench.gpu --no-compile ;;
    compiled-*) run bench.gpu --batches "${1#compiled-}" ;;
  esac
}

failed=
for part in ${*:-$parts}; do
  echo "== $part"
  run_part "$part" || failed="$failed $part"
done
[ -z "$failed" ] || { echo "These parts failed:$failed" >&2 && exit 1; }
