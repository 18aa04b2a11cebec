//! Reading and finishing the text that rustc has written.

use std::format;
use std::prelude::rust_2024::*;

const ENTRY: &str = "\n.visible .entry ";

/// Carries out the comments that [`limit_registers!`](crate::limit_registers) and
/// [`allow_fusing!`](crate::allow_fusing) leave in an entry.
pub fn apply_markers(ptx: &str) -> String {
    let with_limit = |entry: &str| match entry.lines().find(|line| line.trim().starts_with("// .maxnreg ")) {
        Some(comment) => entry.replacen("\n{", &format!("\n{}\n{{", &comment.trim()[3..]), 1),
        None => entry.into(),
    };
    // An explicit rounding mode is what forbids fusing.
    let with_fusing = |entry: String| match entry.contains("// allow fusing") {
        true => ["add", "sub", "mul"]
            .iter()
            .fold(entry, |entry, name| entry.replace(&format!("{name}.rn.f32"), &format!("{name}.f32"))),
        false => entry,
    };
    ptx.split(ENTRY).map(with_limit).map(with_fusing).collect::<Vec<_>>().join(ENTRY)
}

/// The functions that are called but not there. A driver would refuse such PTX.
pub fn unresolved_calls(ptx: &str) -> Vec<&str> {
    let declarations = ptx.lines().filter(|line| line.starts_with(".extern .func"));
    declarations
        .filter_map(|line| line.trim_end_matches(['(', ')', ';', ' ']).rsplit([' ', ')']).next())
        .collect()
}

/// The entry point of a portable kernel.
#[derive(Debug, PartialEq)]
pub struct PortableEntry<'a> {
    pub name: &'a str,
    pub fingerprint: &'a str,
    pub can_panic: bool,
}

pub fn portable_entries(ptx: &str) -> impl Iterator<Item = PortableEntry<'_>> {
    ptx.split(ENTRY).skip(1).filter_map(|text| {
        let (name, body) = text.split_once("\n}")?.0.split_once('(')?;
        let mut lines = body.lines().map(str::trim);
        let fingerprint = lines.clone().find_map(|line| line.strip_prefix("// fingerprint "))?;
        // Whatever it calls may panic.
        let calls =
            |line: &str| line.split_whitespace().take(2).any(|word| word.split('.').next() == Some("call"));
        let can_panic = lines.any(|line| calls(line) || line.ends_with("// after a panic"));
        Some(PortableEntry { name, fingerprint, can_panic })
    })
}

#[test]
fn entries_and_missing_functions_are_found() {
    let ptx = "head\n.extern .func  (.param .b32 func_retval0) memcmp\n(\n)\n;\n.extern .func abort()\n;\
        \n.visible .entry A(\n)\n{\n\t// fingerprint 7\n\tret;\n}\n.func f()\n{\n\tcall.uni g;\n}\
        \n.visible .entry B(\n)\n{\n\t// fingerprint 8\n\t@%p1 call.uni f;\n}\n.visible .entry C(\n)\n{\n}\n";
    assert_eq!(unresolved_calls(ptx), ["memcmp", "abort"]);
    let entry = |name, fingerprint, can_panic| PortableEntry { name, fingerprint, can_panic };
    assert_eq!(portable_entries(ptx).collect::<Vec<_>>(), [entry("A", "7", false), entry("B", "8", true)]);
}
