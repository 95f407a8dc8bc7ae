#!/bin/sh
# The checks that docs/limits.md lists. Each argument names a part; without any, all run.
set -eu

jobs=${JOBS:-$(nproc)}
fuzz_seconds=${FUZZ_SECONDS:-900}
fuzz_targets=${FUZZ_TARGETS:-onnx tflite runnel tensors tvm}
work=$PWD/build/harden

build() {
  preset=$1
  shift
  cmake --preset "$preset" --log-level=WARNING
  cmake --build "build/$preset" --parallel "$jobs" --target "$@"
}

# Shares the C++ tests out among the jobs.
run_tests() {
  seq 0 $((jobs - 1)) | xargs -P "$jobs" -I {} env GTEST_TOTAL_SHARDS="$jobs" GTEST_SHARD_INDEX={} "$@" --gtest_brief=1
}

# QEMU can neither start the program again nor make threads in a forked child, which these tests do.
run_emulated_tests() {
  run_tests "$@" --gtest_filter='-*ForkedChild*:*WhoeverAsksFirst'
}

run_python() {
  build release runnel_python
  PYTHONPATH=.:build/release/python .venv/bin/python "$@"
}

check_sanitizers() {
  build sanitize runnel_tests runnel_fuzz
  run_tests RUNNEL_RANDOM_GRAPHS=100 build/sanitize/tests/runnel_tests
}

check_graphs() {
  build release runnel_tests
  RUNNEL_RANDOM_GRAPHS=${GRAPHS:-100000} build/release/tests/runnel_tests --gtest_filter='RandomGraphs.*'
}

check_models() (
  export RUNNEL_RANDOM_GRAPHS="${MODELS:-20000}"
  run_python -m pytest -q --numprocesses "$jobs" tests/python/test_random_models.py
)

check_endurance() {
  run_python -m bench.endurance
}

check_fuzz() {
  build sanitize runnel_fuzz
  fuzz=build/sanitize/tests/fuzz/runnel_fuzz
  run_python tests/python/fuzz_seeds.py "$work/corpus"
  mkdir -p "$work/corpus/runnel"
  RUNNEL_FUZZ_TARGET=onnx RUNNEL_FUZZ_SAVE_TO="$work/corpus/runnel" $fuzz "$work"/corpus/onnx/seed-* 2>"$work/seeds.log"
  for target in $fuzz_targets; do
    echo "== Fuzzing $target"
    RUNNEL_FUZZ_TARGET=$target $fuzz -max_total_time="$fuzz_seconds" -timeout=120 -rss_limit_mb=4096 -verbosity=0 \
      -print_final_stats=1 -artifact_prefix="$work/$target-" "$work/corpus/$target"
  done
}

check_threads() {
  build sanitize-threads all
  run_tests build/sanitize-threads/tests/runnel_tests
}

# Unpacks Debian 12's AArch64 libraries beside the build, and leaves the system's own lists alone.
fetch_arm_libraries() (
  mkdir -p "$work/arm/lists/partial"
  cd "$work/arm"
  apt="apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Dir::State::Lists=$PWD/lists"
  apt="$apt -o Dir::State::status=/dev/null -o Dir::Cache=$PWD"
  $apt update
  $apt download libfmt-dev libfmt9 libgmock-dev libgtest-dev libhwy-dev libhwy1 libleptonica-dev liblept5 \
    libre2-dev libre2-9 libutf8proc-dev libutf8proc2 libxxhash-dev libxxhash0
  for package in *.deb; do dpkg-deb --extract "$package" root; done
)

check_arm() {
  [ -d "$work/arm/root" ] || fetch_arm_libraries
  build aarch64 runnel_tests
  for cpu in cortex-a72 cortex-a76; do # Without the dot product, and with it.
    echo "== $cpu"
    run_emulated_tests qemu-aarch64 -cpu $cpu -L /usr/aarch64-linux-gnu \
      -E LD_LIBRARY_PATH="$work/arm/root/usr/lib/aarch64-linux-gnu" build/aarch64/tests/runnel_tests
  done
}

check_old_x86() {
  build release runnel_tests
  run_emulated_tests qemu-x86_64 -cpu Nehalem build/release/tests/runnel_tests
}

for part in ${*:-sanitizers graphs models fuzz threads arm old_x86 endurance}; do
  echo "== $part"
  "check_$part"
done
