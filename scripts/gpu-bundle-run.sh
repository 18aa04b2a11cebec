#!/usr/bin/env bash
# run.sh [STEP...]: runs a bundle made by scripts/gpu-bundle. It needs an NVIDIA driver and cuFFT.
#
#   tests      the GPU tests
#   examples   the demo and the examples
#   bench      the benchmarks
#   soak       the long tests of the pipeline and of memory
#   sanitize   the GPU tests under all four tools of compute-sanitizer; or name one of
#              memcheck, racecheck, initcheck and synccheck
#
# Without a step it runs all five. It goes on after a failure, and lists the failures at the end.
# ONLY=TEXT keeps the tests, examples or benchmarks with TEXT in their name. BEADVOX_DEVICE picks the GPU.
set -uo pipefail
shopt -s nullglob
cd "$(dirname "$0")" || exit 1

export BEADVOX_PROGRAM=$PWD/beadvox BEADVOX_TEST_DATA=$PWD/data BEADVOX_SHARED=$PWD/shared
export BEADVOX_DEVICE=${BEADVOX_DEVICE:-cuda}
toolkit=${CUDA_HOME:-/usr/local/cuda}
export PATH=$PATH:$toolkit/bin LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$toolkit/lib64
only=${ONLY:-}
failures=()

# attempt LABEL COMMAND...
attempt() {
    local label=$1
    shift
    echo "=== $label (at $SECONDS s)"
    "$@" || failures+=("$label")
}

# gpu_tests LABEL WANTED UNWANTED [WRAPPER...]: runs the ignored tests whose names match the first pattern and
# not the second, one at a time because some measure the GPU's free memory.
gpu_tests() {
    local label=$1 wanted=$2 unwanted=$3 binary names
    shift 3
    [ -d shared ] || unwanted+='|shared_'
    for binary in tests/*; do
        names=$("$binary" --ignored --list) || failures+=("listing $binary")
        mapfile -t names < <(sed -n 's/: test$//p' <<< "$names" | grep -E "$wanted" | grep -Ev "$unwanted" | grep -F "$only")
        [ ${#names[@]} -gt 0 ] || continue
        attempt "$label: $binary" "$@" "$binary" --ignored --exact --test-threads 1 --quiet --nocapture "${names[@]}"
        ran=yes
    done
}

# This test loses the GPU on purpose, for the rest of its process.
trap_test=a_trap_loses_the_gpu

step() {
    local program kernels=()
    case $1 in
        tests)
            gpu_tests tests cuda "soak|$trap_test"
            gpu_tests "a lost GPU" $trap_test '^$'
            ;;
        soak) gpu_tests soak soak '^$' ;;
        memcheck | racecheck | initcheck | synccheck)
            # Racecheck follows every access to shared memory, so it leaves out cuFFT, whose kernels start in lower case.
            [ "$1" != racecheck ] || kernels=(--kernel-name 'regex=^[A-Z]')
            # Some tests provoke errors of the driver's API, such as running out of memory.
            gpu_tests "$1" cuda "soak|huge_|$trap_test" compute-sanitizer --tool "$1" --error-exitcode 1 --report-api-errors no "${kernels[@]}"
            ;;
        sanitize) for tool in memcheck racecheck initcheck synccheck; do step $tool; done ;;
        examples)
            [[ demo != *"$only"* ]] || { attempt demo ./beadvox demo --output demo; ran=yes; }
            for program in examples/*"$only"*; do attempt "$program" "$program"; ran=yes; done
            ;;
        bench) for program in benches/*"$only"*; do attempt "$program" "$program" --bench; ran=yes; done ;;
        *) failures+=("there is no step named $1") ;;
    esac
}

./beadvox devices || exit 1
[ $# -gt 0 ] || set -- tests examples bench soak sanitize
for name in "$@"; do
    ran=
    step "$name"
    [ -n "$ran" ] || failures+=("$name found nothing to run")
done
for failure in "${failures[@]}"; do echo "FAILED: $failure"; done
[ ${#failures[@]} = 0 ] && echo "=== all steps passed in $SECONDS s"
