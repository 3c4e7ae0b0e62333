//! Imports run one way: a module names only modules of its own floor or of one under it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// For each module, the other modules that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path)
}

/// Each module's floor, from the comments and declarations of its parent.
fn floors(parent: &str) -> BTreeMap<String, u32> {
    let (mut floors, mut floor) = (BTreeMap::new(), 0);
    for line in parent.lines().take_while(|line| !line.starts_with("// Beside the floors")) {
        if let Some(heading) = line.strip_prefix("// Floor ") {
            floor = heading[..1].parse().unwrap();
        } else if let Some(name) =
            line.trim_start_matches("pub ").trim_start_matches("pub(crate) ").strip_prefix("mod ")
        {
            floors.insert(name.trim_end_matches(';').to_owned(), floor);
        }
    }
    floors
}

/// A file's code, without its comments and its unit tests.
fn code(text: &str) -> String {
    let lines = text.lines().take_while(|line| !line.starts_with("mod tests"));
    lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join(" ")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// For each name that a parent re-exports, the module that it comes from.
fn reexports(parent: &str) -> BTreeMap<String, String> {
    let mut origins = BTreeMap::new();
    for statement in code(parent).split("pub use ").skip(1) {
        let path = statement.split(';').next().unwrap();
        let module = words(path).find(|&word| word != "crate").unwrap();
        origins.extend(words(path.rsplit("::").next().unwrap()).map(|name| (name.to_owned(), module.to_owned())));
    }
    origins
}

/// The first name of every path that begins with `prefix`, also inside a group.
fn names_after(prefix: &str, code: &str) -> Vec<String> {
    let mut names = Vec::new();
    for rest in code.split(prefix).skip(1) {
        names.extend(words(rest).next().map(str::to_owned));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (c, depth) {
                (_, 0) => break,
                (',', 1) => names.extend(words(&rest[at..]).next().map(str::to_owned)),
                _ => {}
            }
        }
    }
    names
}

/// The names that the module at `path` takes from an ancestor: `depth` levels up, and called `prefix`.
fn names_in(path: &Path, prefix: &str, depth: usize) -> Vec<String> {
    let below = |entry: PathBuf| match entry.file_name().unwrap().to_str().unwrap() {
        "mod.rs" => names_in(&entry, prefix, depth),
        _ if entry.is_dir() || entry.extension().is_some_and(|it| it == "rs") => names_in(&entry, prefix, depth + 1),
        _ => Vec::new(),
    };
    if let Ok(entries) = fs::read_dir(path) {
        return entries.flat_map(|entry| below(entry.unwrap().path())).collect();
    }
    let code = code(&fs::read_to_string(path.with_extension("rs")).unwrap());
    [names_after(prefix, &code), names_after(&"super::".repeat(depth), &code)].concat()
}

/// Checks the modules that the file `parent` declares, and returns what each imports.
fn check_floors(parent: &str, prefix: &str) -> Imports {
    let (parent, mut imports) = (source(parent), Imports::new());
    let text = fs::read_to_string(&parent).unwrap();
    let (floors, reexports) = (floors(&text), reexports(&text));
    for (module, floor) in &floors {
        let names = names_in(&parent.with_file_name(module), prefix, 1);
        let origins = names.into_iter().map(|name| reexports.get(&name).cloned().unwrap_or(name));
        let used: BTreeSet<_> = origins.filter(|other| other != module && floors.contains_key(other)).collect();
        used.iter().for_each(|other| assert!(floors[other] <= *floor, "`{module}` imports `{other}`"));
        imports.insert(module.clone(), used);
    }
    let mut left = imports.clone();
    while let Some(leaf) = left.keys().find(|module| left[*module].iter().all(|used| !left.contains_key(used))) {
        left.remove(&leaf.clone());
    }
    assert!(left.is_empty(), "a cycle among {left:?}");
    imports
}

#[test]
fn no_module_imports_a_higher_floor_or_is_part_of_a_cycle() {
    assert!(check_floors("lib.rs", "crate::")["worker"].contains("runtime"), "the scan found nothing");
    assert!(check_floors("event_loop/mod.rs", "event_loop::")["turn"].contains("state"), "the scan found nothing");
}

#[test]
fn the_scan_follows_groups_and_the_roots_reexports() {
    assert_eq!(names_after("crate::", "use crate::{a::{x, y}, B}; f(crate::c::z, w)"), ["a", "B", "c"]);
    let origins = reexports(&fs::read_to_string(source("lib.rs")).unwrap());
    assert_eq!([&origins["Handle"], &origins["hooks"], &origins["Phase"]], ["runtime", "callbacks", "event_loop"]);
}

#[test]
fn the_top_of_the_source_tree_fits_on_one_screen() {
    assert!(fs::read_dir(source("")).unwrap().count() <= 26);
}
