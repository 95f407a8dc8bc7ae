#!/bin/sh
# Tests and times the CUDA device, with no compiler and no network. Arguments name the parts: tests, bench (default: both).
# It takes Runnel from a wheel in dist/ if there is one, and the rest from $PYTHON's own packages; see docs/gpu.md.
set -eu
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}

if ls dist/*.whl > /dev/null 2>&1; then
  site=$PWD/build/gpu-check
  $python -m pip install --quiet --no-index --no-deps --upgrade --target "$site" dist/*.whl
  # Where the plug-in would find NVIDIA's packages after an ordinary install.
  ln -sfn "$($python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia" "$site/nvidia"
  export PYTHONPATH="$site"
fi

# Without a GPU this fails and says why, where the tests would only be skipped.
$python -c 'import runnel; runnel.load("examples/digits/digits.onnx", device="cuda")'
$python -m runnel devices

status=0
for part in ${*:-tests bench}; do
  case $part in
    tests) $python -m pytest -q --tb=short --numprocesses 12 -m gpu || status=1 ;;
    bench) $python -m bench.gpu ${BENCH_ARGS:-} || status=1 ;;
    *) echo "there is no part \"$part\"; the parts are tests and bench" >&2 && exit 2 ;;
  esac
done
exit $status
