//! The page for teams, followed by two people with separate homes.

// This reads the checkout, which the second user of `scripts/test` cannot.
mod as_root {
    use super::super::pages::{blocks, files_in};
    use super::super::transcript::{Shown, run};
    use crate::support::{Run, World, need_program};

    #[test]
    #[ignore = "needs scripts/test"]
    fn one_person_shares_and_another_clones_and_calls() {
        if !need_program("jq") {
            return;
        }
        let page = std::fs::read_to_string(&files_in("docs/guides", &["teams.md"])[0]).unwrap();
        let (sharing, joining) = page.split_once("\n## After a clone\n").unwrap();
        let (first, second) = (World::new(), World::new());
        assert_eq!(run(&first, &blocks(sharing), Shown::Whole), None);
        let origin = format!("url.{}.insteadOf", first.workspace.display());
        let words = ["config", "--global", &origin, "https://git.example.com/tides"];
        second.program("git").args(words).run().ok();
        assert_eq!(run(&second, &blocks(joining), Shown::Whole), None);
        assert_eq!([first, second].map(|world| world.logged("mcp.call").len()), [0, 1]);
    }
}
