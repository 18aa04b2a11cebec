"""Checks the declarations in host/src/driver/cuda against NVIDIA's headers.

rustc works out the sizes and offsets on our side and prints them as static assertions, which g++ then compiles
with the headers. Usage: bindings.py SCRATCH_FOLDER NEWEST_INCLUDE_FOLDER [OLDER_INCLUDE_FOLDER...]
"""

import re
import subprocess
import sys
from pathlib import Path

BINDINGS: Path = Path("host/src/driver/cuda")

CPP_PRELUDE: str = """
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <cuda.h>
#ifdef WITH_CUFFT
#include <cufft.h>
#endif
template <class F> struct Signature;
template <class R, class... A> struct Signature<R(A...)> {
    static constexpr size_t count = sizeof...(A), result_size = sizeof(R);
    template <size_t I> using Argument = std::tuple_element_t<I, std::tuple<A...>>;
};
template <class T> constexpr bool points_to(size_t size) {
    using Target = std::remove_cv_t<std::remove_pointer_t<T>>;
    if constexpr (std::is_void_v<Target>) return size <= 1;
    else return std::is_pointer_v<T> && sizeof(Target) == size;
}
"""


def assertion(condition: str, *rust_values: str) -> str:
    """A Rust statement that prints a static assertion, with the values in place of each `{}`."""
    return f'println!("static_assert({condition});", {", ".join(rust_values)});'


def constant_checks(source: str) -> list[str]:
    constants = re.findall(r"const ((?:CU|CUDA|CUFFT)_\w+): \w+ = ([^;]+);", source)
    return [assertion(f"{name} == {{}}", value) for name, value in constants]


def function_checks(name: str, argument_types: list[str]) -> list[str]:
    signature = f"Signature<decltype({name})>"
    checks = [assertion(f"{signature}::count == {len(argument_types)} && {signature}::result_size == 4")]
    for index, rust_type in enumerate(argument_types):
        argument = f"{signature}::Argument<{index}>"
        checks.append(assertion(f"sizeof({argument}) == {{}}", f"size_of::<{rust_type}>()"))
        if rust_type == "*const c_void":
            # Raw bytes, or an optional struct that we never pass.
            checks.append(assertion(f"std::is_pointer_v<{argument}> == {{}}", "true"))
        elif pointer := re.match(r"\*(?:mut|const) (.+)", rust_type):
            checks.append(assertion(f"points_to<{argument}>({{}})", f"size_of::<{pointer[1]}>()"))
    return checks


def struct_checks(name: str, source: str) -> list[str]:
    """Checks the struct's size, and the place of each field that has the name it has in C."""
    layout = f"size_of::<{name}>()", f"align_of::<{name}>()"
    checks = [assertion(f"sizeof({name}) == {{}} && alignof({name}) == {{}}", *layout)]
    body = re.search(rf"pub struct {name}(?:_st)? {{(.*?)}}", source, re.S)
    for field in re.findall(r"pub (\w+):", body[1]) if body else []:
        checks.append(assertion(f"offsetof({name}, {field}) == {{}}", f"std::mem::offset_of!({name}, {field})"))
    return checks


def arguments(text: str) -> list[str]:
    return [argument.split(":")[-1].strip() for argument in text.split(",") if argument.strip()]


# Structs that have a name of ours, and of which only the size is checked.
RENAMED_STRUCTS: dict[str, str] = {
    "ArrayDescriptor": "CUDA_ARRAY3D_DESCRIPTOR",
    "ResourceDescriptor": "CUDA_RESOURCE_DESC",
    "TextureDescriptor": "CUDA_TEXTURE_DESC",
}


def assertions(scratch: Path) -> list[str]:
    driver = (BINDINGS / "sys.rs").read_text()
    everything = "\n".join(path.read_text() for path in sorted(BINDINGS.rglob("*.rs")))
    checks = constant_checks(everything)
    functions = re.findall(r"pub fn (cu[A-Z]\w+)\((.*?)\)", driver, re.S)
    functions += re.findall(r'= "(cufft\w+)"\((.*?)\);', everything, re.S)
    for name, text in functions:
        checks += function_checks(name, arguments(text))
    for name in re.findall(r"pub struct (CU\w+)", driver):
        checks += struct_checks(name, driver)
    checks += [assertion(f"sizeof({theirs}) == {{}}", f"size_of::<{ours}>()") for ours, theirs in RENAMED_STRUCTS.items()]
    assert len(functions) > 40 and len(checks) > 200, "the declarations were not found"

    declarations = re.sub(r"^(//!|#!|use super::).*", "", driver, flags=re.M)
    (scratch / "sizes.rs").write_text(
        f"#![allow(warnings)] macro_rules! entry_points {{ ($($any:tt)*) => {{}} }}\n{declarations}\n"
        f"type PlanHandle = c_int; fn main() {{ {chr(10).join(checks)} }}"
    )
    subprocess.run(["rustc", "--edition=2021", "-o", scratch / "sizes", scratch / "sizes.rs"], check=True)
    return subprocess.check_output([scratch / "sizes"], text=True).splitlines()


def main(scratch: Path, newest: Path, older: list[Path]) -> None:
    every_check = assertions(scratch)
    for include in [newest, *older]:
        header = (include / "cuda.h").read_text()
        known = set(re.findall(r"\w+", header))
        checks = every_check
        if include != newest:
            # Older drivers never return the newer error codes.
            is_new = lambda check: any(code not in known for code in re.findall(r"CUDA_ERROR_\w+", check))
            checks = [check for check in every_check if "cufft" not in check.lower() and not is_new(check)]
        (scratch / "check.cpp").write_text(CPP_PRELUDE + "\n".join(checks))
        defines = ["-DWITH_CUFFT"] if include == newest else []
        subprocess.run(["g++", "-std=c++17", "-fsyntax-only", *defines, "-I", include, scratch / "check.cpp"], check=True)
        version = re.findall(r"#define CUDA_VERSION (\d+)", header)[0]
        print(f"{len(checks)} assertions hold for the headers of CUDA {version}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), [Path(folder) for folder in sys.argv[3:]])
