mod as_root {
    use std::fs;
    use std::path::Path;

    #[test]
    fn every_test_that_the_threat_model_names_exists() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let page = fs::read_to_string(root.join("docs/threat-model.md")).unwrap();
        for row in
            page.lines().filter(|line| line.starts_with("| ") && !line.starts_with("| Threat"))
        {
            let named: Vec<_> = row.split('`').filter_map(|code| code.split_once("::")).collect();
            assert!(!named.is_empty(), "no test: {row}");
            for (file, test) in named {
                let source = fs::read_to_string(root.join(format!("tests/suite/{file}.rs")))
                    .unwrap_or_default();
                assert!(source.contains(&format!("fn {test}(")), "{file} has no {test}");
            }
        }
    }
}
