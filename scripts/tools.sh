# Sourced by the scripts here and in .ci/. It moves to the repository's root, and can install the tools they need
# into $BEADVOX_TOOLS (by default ~/.cache/beadvox). NVIDIA's come from conda-forge and PyPI, and need no GPU.
set -euo pipefail
CALLER_DIR=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."

TOOLS=${BEADVOX_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/beadvox}
TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
export BEADVOX_SHARED=${BEADVOX_SHARED:-$PWD/../shared}

fail() {
    echo "error: $*" >&2
    exit 1
}

# scratch NAME: prints the path of an empty folder.
scratch() {
    rm -rf "$TARGET_DIR/scratch/$1"
    mkdir -p "$TARGET_DIR/scratch/$1"
    echo "$TARGET_DIR/scratch/$1"
}

# from_conda FOLDER PROOF PACKAGE...: installs the packages unless FOLDER/PROOF exists.
from_conda() {
    local folder=$TOOLS/$1 proof=$2
    shift 2
    [ ! -e "$folder/$proof" ] || return 0
    command -v micromamba > /dev/null || fail "install micromamba, which is needed to fetch $*"
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --no-deps --channel conda-forge "$@"
}

# from_pypi FOLDER PROOF ARGUMENT...: likewise with pip.
from_pypi() {
    local folder=$TOOLS/$1 proof=$2
    shift 2
    [ -e "$folder/$proof" ] || python3 -m pip install --quiet --upgrade --target "$folder" "$@"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# from_debian COMMAND PACKAGE...: installs the packages unless the command exists.
from_debian() {
    local proof=$1
    shift
    ! command -v "$proof" > /dev/null || return 0
    command -v apt-get > /dev/null || fail "install $proof, which on Debian comes with: $*"
    as_root apt-get update --quiet
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends "$@"
}

need_rust_src() {
    local sources
    sources=$(rustc --print sysroot)/lib/rustlib/src
    [ ! -d "$sources/rust/library/core" ] || return 0
    timeout 20 rustup component add rust-src && return 0
    from_conda rust-src lib/rustlib/src/rust/library/core "rust-src=$(rustc --version | cut -d' ' -f2)"
    ln -sfnT "$TOOLS/rust-src/lib/rustlib/src" "$sources"
}

need_cuda_tools() {
    from_conda cuda bin/ptxas cuda-version=13.0 cuda-nvcc-tools=13.0 cuda-nvdisasm=13.0 cuda-driver-dev_linux-64=13.0
    PATH=$TOOLS/cuda/bin:$PATH
}

need_cuda_headers() {
    from_conda headers targets/x86_64-linux/include/cufft.h \
        cuda-version=13.0 cuda-cudart-dev_linux-64=13.0 cuda-crt-dev_linux-64=13.0 libcufft-dev=12.0
    from_pypi runtime-11 nvidia --no-deps nvidia-cuda-runtime-cu11==11.8.89
    from_pypi runtime-12 nvidia --no-deps nvidia-cuda-runtime-cu12==12.4.127
}

need_python_packages() {
    python3 -c 'import mrcfile, numpy, tifffile' 2> /dev/null && return 0
    from_pypi python tifffile mrcfile numpy tifffile
    export PYTHONPATH=$TOOLS/python
}

# cargo_for TARGET COMMAND ARGUMENT...: Cargo for another platform. It builds that platform's standard library from
# rust-src, so rustup is not needed.
cargo_for() {
    local target=$1 command=$2
    shift 2
    need_rust_src
    RUSTC_BOOTSTRAP=1 cargo "$command" --locked -Zbuild-std --target "$target" "$@"
}

# The glibc of CentOS 7, which is the oldest that Rust supports, and a libgcc that was built for it.
need_old_glibc() {
    OLD_GLIBC=2.17
    from_conda old-glibc lib/libgcc_s.so.1 sysroot_linux-64=$OLD_GLIBC libgcc=14
    OLD_SYSROOT=$TOOLS/old-glibc/x86_64-conda-linux-gnu/sysroot
    OLD_LIBGCC=$TOOLS/old-glibc/lib
}

# Puts first on the path a Python that has the tools for building, linting and testing the wheel.
use_python_tools() {
    local folder=$TOOLS/python-tools
    if [ ! -e "$folder/bin/ruff" ]; then
        python3 -m venv "$folder"
        "$folder/bin/pip" install --quiet maturin==1.17.1 mypy==2.5.0 pytest==9.2.0 magtrack==1.0.0 \
            matplotlib numpy pandas scipy ruff==0.17.8
    fi
    PATH=$folder/bin:$PATH
}

# Builds the wheel, and installs it among the Python tools.
install_wheel() {
    local wheels
    wheels=$(scratch wheels)
    pip wheel --quiet --no-deps --no-build-isolation --config-settings "maturin.build-args=--profile dev" --wheel-dir "$wheels" .
    pip install --quiet --force-reinstall --no-deps "$wheels"/beadvox-*-abi3-*.whl
}

# Builds $TARGET_DIR/debug/beadvox as the tests do. `cargo build` has other features, and would compile the library again.
build_program() {
    cargo test --locked --no-run --test cli
}

# c_header: prints the header of the C library.
c_header() {
    local folder=$TOOLS/cbindgen
    [ -e "$folder/bin/cbindgen" ] || cargo install --quiet --locked --debug --root "$folder" cbindgen@0.29.4
    "$folder/bin/cbindgen" --quiet --config bindings/c/cbindgen.toml bindings/c/src/api/mod.rs
}

# run_c_tests COMPILER LIBRARY [RUNNER]: builds the C programs of the tests, the example and the manual, and runs them.
run_c_tests() {
    local compiler=$1 library=$2 runner=${3:-env} root=$PWD folder name
    folder=$(scratch "c-$compiler")
    cp "$library" bindings/c/tests/* bindings/c/include/beadvox.h examples/live_camera.c "$folder"
    sed -n '/^```c$/,/^```$/{/^```/!p}' docs/c.md > "$folder/manual.c"
    (
        cd "$folder"
        for name in api live_camera manual qtrk; do
            "$compiler" -std=c11 -Wall -Wextra -Werror $name.c "./${library##*/}" -lm -o $name.exe
            "$runner" ./$name.exe "$root/tests/data/tracking"
        done
        BEADVOX_QTRK_PRESET=default "$runner" ./qtrk.exe "$root/tests/data/tracking"
        BEADVOX_DEVICE=cuda:99 "$runner" ./qtrk.exe "$root/tests/data/tracking"
    )
}

need_windows_linker() {
    from_debian x86_64-w64-mingw32-gcc gcc-mingw-w64-x86-64
}

# use_wine [32]: starts Wine with a prefix of our own, for 64 bits or for 32, and stops it when the script ends.
use_wine() {
    local bits=${1:-64} compiler=x86_64-w64-mingw32-gcc
    from_debian wine wine wine64
    if [ "$bits" = 32 ]; then
        compiler=i686-w64-mingw32-gcc
        from_debian $compiler gcc-mingw-w64-i686
        [ -e /usr/lib/wine/wine ] || as_root dpkg --add-architecture i386
        from_debian /usr/lib/wine/wine wine32:i386
    else
        need_windows_linker
    fi
    # Once the 32-bit Wine is installed, it cannot start in a prefix that was made without it.
    local installed=only
    [ ! -e /usr/lib/wine/wine ] || installed=both
    export WINEPREFIX=$TOOLS/wine-$bits-$installed WINEARCH=win$bits WINEDEBUG=-all WINEDLLOVERRIDES="mscoree=;mshtml=" LC_ALL=C.UTF-8
    local random_library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    mkdir -p "$WINEPREFIX"
    trap 'wineserver --kill || true' EXIT
    [ -d "${random_library%/*}" ] || wine wineboot --init
    [ -e "$random_library" ] || $compiler -shared -Wl,--kill-at -o "$random_library" scripts/bcryptprimitives.c -ladvapi32
}

# Lets the feature `cust` link, against NVIDIA's stub unless CUDA_LIBRARY_PATH names a toolkit.
need_cuda_library() {
    [ -z "${CUDA_LIBRARY_PATH:-}" ] || return 0
    need_cuda_tools
    mkdir -p "$TOOLS/stub/lib64"
    for name in libcuda.so libcuda.so.1; do
        [ -e "$TOOLS/stub/lib64/$name" ] || ln -sf "$TOOLS/cuda/targets/x86_64-linux/lib/stubs/libcuda.so" "$TOOLS/stub/lib64/$name"
    done
    export CUDA_LIBRARY_PATH=$TOOLS/stub
}

# Links against the stub and also runs with it, as if the machine had no usable GPU.
use_cuda_stub() {
    unset CUDA_LIBRARY_PATH
    need_cuda_library
    export LD_LIBRARY_PATH=$TOOLS/stub/lib64
}

# expect_no_gpu CAUSE COMMAND...: the command must exit with 1 and name the cause.
expect_no_gpu() {
    local cause=$1 status=0 message
    shift
    message=$("$@" 2>&1) || status=$?
    [[ $status = 1 && $message = *"$cause"* ]] || fail "\`$*\` exited with $status and said: $message"
    echo "As it should: $message"
}

# compile_ptx compile|update: compiles the kernels, and prints the path of the PTX.
compile_ptx() {
    local out_dir
    out_dir=$(BEADVOX_PTX=$1 cargo check --no-default-features --features cuda -p beadvox --message-format json-render-diagnostics |
        sed -n 's|.*"out_dir":"\([^"]*/beadvox-[0-9a-f]*/out\)".*|\1|p') || fail "the kernels do not compile"
    echo "$out_dir/kernels.ptx"
}
