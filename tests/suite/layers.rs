//! The source's imports point one way: down the layers, and in no circle within a folder.

mod as_root {
    use std::collections::{BTreeMap, BTreeSet};
    use std::fs;
    use std::path::Path;

    /// The folders of `lib/`, lowest first.
    const LAYERS: [&str; 6] = ["os", "base", "mcp", "policy", "enforce", "tools"];

    /// A module's path, such as `["enforce", "guard", "state"]`.
    type Module = Vec<String>;

    /// Each file below `path` as a module, with its code less comments and unit tests.
    fn read_modules(path: &Path, mut module: Module, found: &mut BTreeMap<Module, String>) {
        let Ok(entries) = fs::read_dir(path) else {
            let text = fs::read_to_string(path).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests").next().unwrap().lines();
            module.pop_if(|name| name == "mod");
            found.insert(module, lines.filter(|line| !line.trim().starts_with("//")).collect());
            return;
        };
        for path in entries.map(|entry| entry.unwrap().path()) {
            let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
            read_modules(&path, [&module[..], &[name]].concat(), found);
        }
    }

    /// The paths that `a::b` or `a::{b, c}` at the start of `text` stands for.
    fn paths_at(text: &str) -> Vec<Vec<&str>> {
        let is_path = |c: char| c.is_ascii_alphanumeric() || "_:".contains(c);
        let (head, rest) = text.split_at(text.find(|c| !is_path(c)).unwrap_or(text.len()));
        let head: Vec<_> = head.split("::").filter(|word| !word.is_empty()).collect();
        let Some(group) = rest.strip_prefix('{') else { return vec![head] };
        let items = group
            .split(['}', ';'])
            .next()
            .unwrap()
            .split(',')
            .filter(|item| !item.trim().is_empty());
        let tails = items.flat_map(|item| paths_at(item.trim()));
        tails.map(|tail| [&head[..], &tail].concat()).collect()
    }

    /// Every path that a module's code names from `crate` or `super`, from the crate's root.
    fn paths_in(module: &[String], code: &str) -> Vec<Module> {
        let starts = code.match_indices("crate::").chain(code.match_indices("super::"));
        let starts = starts.filter(|(at, _)| !code[..*at].ends_with("::"));
        let resolve = |path: Vec<&str>| {
            path.into_iter().fold(module.to_vec(), |mut whole, word| {
                match word {
                    "crate" => whole.clear(),
                    "super" => drop(whole.pop()),
                    word => whole.push(word.to_owned()),
                }
                whole
            })
        };
        starts.flat_map(|(at, _)| paths_at(&code[at..])).map(resolve).collect()
    }

    /// The modules that each module imports from. A name that a `mod.rs` only passes on counts
    /// for the file that has it, and a `mod.rs` imports each file whose name its code uses.
    fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
        let mut modules = BTreeMap::new();
        for layer in LAYERS {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("lib").join(layer);
            read_modules(&path, vec![layer.to_owned()], &mut modules);
        }
        let home = |path: &Module| {
            let depth = (0..=path.len()).rfind(|depth| modules.contains_key(&path[..*depth]))?;
            let (module, item) = (&path[..depth], path.get(depth).map(String::as_str));
            let mut passed = modules[module].split("pub use ").skip(1).flat_map(paths_at);
            let source = passed.find(|path| path.last().copied() == item);
            let source = source.map(|path| [module, &[path[0].to_owned()]].concat());
            Some(source.filter(|file| modules.contains_key(file)).unwrap_or(module.to_vec()))
        };
        let used_by = |module: &Module, code: &str| {
            let statements = code.split(';').filter(|statement| !statement.contains("pub use "));
            let own_code: String = statements.collect();
            let words: BTreeSet<_> =
                own_code.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
            let passed = code.split("pub use ").skip(1).flat_map(paths_at);
            let passed: Vec<_> =
                passed.filter(|path| words.contains(path[path.len() - 1])).collect();
            let files = modules.keys().filter(|file| {
                let (name, folder) = file.split_last().unwrap();
                let is_named = |(at, _)| !own_code[..at].ends_with([':', '_']);
                let is_used = own_code.match_indices(&format!("{name}::")).any(is_named);
                folder == module && (is_used || passed.iter().any(|path| path[0] == name))
            });
            paths_in(module, code).iter().filter_map(home).chain(files.cloned()).collect()
        };
        modules.iter().map(|(module, code)| (module.clone(), used_by(module, code))).collect()
    }

    #[test]
    fn every_path_that_the_architecture_names_exists() {
        let quoted = include_str!("../../docs/architecture.md").split('`');
        let paths: Vec<_> = quoted.filter(|word| word.starts_with("lib/")).collect();
        assert!(paths.len() > 30);
        for path in paths {
            assert!(Path::new(env!("CARGO_MANIFEST_DIR")).join(path).exists(), "{path}");
        }
    }

    #[test]
    fn a_layer_uses_only_those_below_it() {
        let height = |module: &Module| LAYERS.iter().position(|layer| *layer == module[0]);
        let imports = imports();
        assert!(imports.values().flatten().any(|used| used[0] == "os"));
        for (module, used) in &imports {
            let above = used.iter().find(|used| height(used) > height(module));
            assert_eq!(above, None, "{} uses a higher layer", module.join("::"));
        }
    }

    #[test]
    fn no_files_of_a_folder_import_each_other_in_a_circle() {
        // An import counts in the deepest folder that holds both ends, between its entries.
        let mut needs: BTreeMap<Module, BTreeSet<Module>> = BTreeMap::new();
        for (module, used) in imports() {
            for other in used.iter().filter(|other| **other != module) {
                let depth = module.iter().zip(other).take_while(|(a, b)| a == b).count();
                let entry = |path: &Module| {
                    let name = path.get(depth).cloned().unwrap_or("mod".to_owned());
                    [&path[..depth], &[name]].concat()
                };
                needs.entry(entry(&module)).or_default().insert(entry(other));
            }
        }
        // What needs nothing that is left, or is needed by nothing, is on no circle.
        loop {
            let left: BTreeSet<_> = needs.keys().cloned().collect();
            let needed: BTreeSet<_> = needs.values().flatten().cloned().collect();
            needs.retain(|entry, used| {
                used.retain(|other| left.contains(other));
                !used.is_empty() && needed.contains(entry)
            });
            if needs.len() == left.len() {
                break;
            }
        }
        let line = |(entry, used): (&Module, &BTreeSet<Module>)| {
            let names: Vec<_> = used.iter().filter_map(|other| other.last()).collect();
            format!("{} uses {names:?}\n", entry.join("/"))
        };
        assert!(needs.is_empty(), "circles:\n{}", needs.iter().map(line).collect::<String>());
    }
}
