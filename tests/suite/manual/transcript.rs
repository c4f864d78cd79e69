//! Running a page's marked blocks, in one shell of a scratch user.
//!
//! In a `console` block, each `$ ` line must exit 0 unless it ends in `# exit N`, and the lines
//! below it must appear in its output, in order. Spacing is ignored, `…` matches anything, and
//! `/home/you` is the home. An `sh` block must succeed. A `toml` block is added to the config.

use super::pages::{Block, blocks};
use crate::support::{Run, World, example_path};

const END_OF_STEP: &str = "@@ end of step, status ";

#[derive(Debug, Default)]
struct Step {
    command: String,
    expected: Vec<String>,
}

fn steps(block: &Block) -> Vec<Step> {
    let whole = |command| vec![Step { command, expected: Vec::new() }];
    let text = &block.text;
    match block.language.as_str() {
        "sh" => whole(format!("(set -e\n{text})")),
        "toml" => whole(format!(
            "cat >> ~/.config/mcp-confine/mcp.toml <<'END'\n{text}END\nmcp-trust list"
        )),
        "console" => {
            let mut steps: Vec<Step> = Vec::new();
            for line in text.lines() {
                match (steps.last_mut(), line.strip_prefix("$ ")) {
                    (Some(last), _) if last.command.ends_with('\\') => {
                        last.command += &format!("\n{line}");
                    }
                    (_, Some(command)) => steps.extend(whole(command.to_owned())),
                    (last, None) => last.expect("a command comes first").expected.push(line.into()),
                }
            }
            steps
        }
        other => panic!("a `{other}` block cannot be run"),
    }
}

/// What went otherwise than the page says, if anything.
pub fn run(blocks: &[Block]) -> Option<String> {
    let steps: Vec<_> = blocks.iter().filter(|block| block.is_run).flat_map(steps).collect();
    let world = World::new();
    let home = world.home.to_str().unwrap();
    let mut script = format!("PATH=$PATH:{:?}\n", example_path(""));
    for Step { command, .. } in &steps {
        script += &format!("{}\necho \"{END_OF_STEP}$?\"\n", command.replace("/home/you", home));
    }
    world.write(world.root.join("page.sh"), script);
    // Output is a terminal, so that reports are text. Input is not, so that nothing asks.
    let mut shell = world.program("script");
    shell.args(["-qec", "bash ../../page.sh < /dev/null", "/dev/null"]).env("SHELL", "/bin/sh");
    let screen = shell.run().stdout.replace(home, "/home/you");

    let mut rest = screen.as_str();
    for step in &steps {
        let (output, after) = rest.split_once(END_OF_STEP).unwrap_or((rest, ""));
        let status;
        (status, rest) = after.split_once('\n').unwrap_or_default();
        let wanted = step.command.rsplit_once("# exit ").map_or("0", |(_, status)| status);
        let fault = match first_missing(output, &step.expected) {
            _ if status.trim() != wanted.trim() => format!("ended with {}", status.trim()),
            Some(text) => format!("did not print {text:?}"),
            None => continue,
        };
        return Some(format!("`{}` {fault}:\n{output}", step.command));
    }
    None
}

fn first_missing<'a>(output: &str, expected: &'a [String]) -> Option<&'a str> {
    let packed = |text: &str| text.split_whitespace().collect::<String>();
    let output = packed(output);
    let mut rest = output.as_str();
    expected
        .iter()
        .flat_map(|line| line.split('…'))
        .find(|part| rest.split_once(&packed(part)).map(|(_, after)| rest = after).is_none())
}

#[test]
fn an_example_that_is_wrong_is_caught() {
    let outcome =
        |text: &str| run(&blocks(&format!("<!-- run: echo a b > f -->\n```{text}\n```\n")));
    assert_eq!(outcome("console\n$ cat \\\n f\na…b\n$ false # exit 1"), None);
    assert!(outcome("console\n$ cat f\nb\na").is_some_and(|it| it.contains("did not print \"a\"")));
    assert!(outcome("sh\nfalse\ntrue").is_some_and(|fault| fault.contains("ended with 1")));
    assert!(outcome("toml\nstranger = 1").is_some());
}
