mod as_root {
    use std::collections::{BTreeMap, BTreeSet};
    use std::fs;
    use std::path::Path;

    /// A module's files, less their unit tests.
    fn source_of(path: &Path) -> String {
        match fs::read_dir(path) {
            Ok(entries) => entries.map(|entry| source_of(&entry.unwrap().path())).collect(),
            Err(_) => {
                let text = fs::read_to_string(path).unwrap();
                text.split("#[cfg(test)]\nmod tests").next().unwrap().to_owned()
            }
        }
    }

    /// The `a` of `crate::a::b`, and every word of `crate::{a, b}`.
    fn modules_named_in(source: &str) -> BTreeSet<String> {
        let is_gap = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        let paths = source.split("crate::").skip(1);
        let heads = paths.flat_map(|path| match path.starts_with('{') {
            true => path.split(';').next(),
            false => path.split(is_gap).next(),
        });
        heads.flat_map(|head| head.split(is_gap)).map(str::to_owned).collect()
    }

    #[test]
    fn the_modules_depend_on_each_other_one_way() {
        let mut needs = BTreeMap::new();
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("lib")).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
            needs.insert(name, modules_named_in(&source_of(&path)));
        }
        assert!(needs["guard"].contains("protocol"));
        while !needs.is_empty() {
            let left: BTreeSet<_> = needs.keys().cloned().collect();
            needs.retain(|name, used| used.intersection(&left).any(|other| other != name));
            assert!(needs.len() < left.len(), "a cycle is among these, or below them: {left:?}");
        }
    }
}
