//! Imports run one way: a module names only modules of its own floor or of one under it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Each module's floor, from the comments and declarations of `lib.rs`.
fn floors(lib: &str) -> BTreeMap<&str, u32> {
    let (mut floors, mut floor) = (BTreeMap::new(), 0);
    for line in lib.lines().take_while(|line| !line.contains("phaseloop_loom")) {
        if let Some(heading) = line.strip_prefix("// Floor ") {
            floor = heading[..1].parse().unwrap();
        } else if let Some(name) = line.trim_start_matches("pub ").strip_prefix("mod ") {
            floors.insert(name.trim_end_matches(';'), floor);
        }
    }
    floors
}

/// The code of a module, without its comments.
fn code_of(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| code_of(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension != "rs") => String::new(),
        Err(_) => {
            let text = fs::read_to_string(path.with_extension("rs")).unwrap();
            text.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
        }
    }
}

/// The first name of every path that begins with `crate::`.
fn names_in(code: &str) -> BTreeSet<&str> {
    let first_word = |path| str::split(path, |c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split(',').map(str::trim).collect(),
        None => vec![rest],
    });
    paths.map(first_word).collect()
}

#[test]
fn no_module_imports_a_higher_floor_or_is_part_of_a_cycle() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(source.join("lib.rs")).unwrap();
    let floors = floors(&lib);
    let mut imports = BTreeMap::new();
    for (&module, floor) in &floors {
        let code = code_of(&source.join(module));
        let named = names_in(&code);
        let used: Vec<_> = floors.keys().copied().filter(|&other| other != module && named.contains(other)).collect();
        used.iter().for_each(|other| assert!(floors[other] <= *floor, "`{module}` imports `{other}`"));
        imports.insert(module, used);
    }
    assert!(imports["turn"].contains(&"state"), "the scan found nothing");
    let is_leaf =
        |imports: &BTreeMap<_, Vec<_>>, module| !imports[module].iter().any(|used| imports.contains_key(used));
    while let Some(leaf) = imports.keys().copied().find(|module| is_leaf(&imports, *module)) {
        imports.remove(leaf);
    }
    assert!(imports.is_empty(), "a cycle among {imports:?}");
}
