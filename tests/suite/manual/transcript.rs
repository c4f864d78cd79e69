//! Running a page's marked blocks, in one shell of a scratch user.
//!
//! In a `console` block, each `$ ` line must exit 0 unless it ends in `# exit N`, and must print
//! the lines below it. Spacing is ignored, `…` matches anything, and `/home/you` is the home. A line
//! that starts with `> ` is typed as an answer.
//!
//! A block with a file's name after its language is saved as that file. Otherwise an `sh` block
//! must succeed, and a `toml` block is added to the config.

use super::pages::{Block, blocks};
use crate::packages::real::with_registries;
use crate::support::{Run, World, example_path};

const END_OF_STEP: &str = "@@ end of step, status ";

/// How much of a command's output a page shows, if it shows any.
#[derive(Clone, Copy)]
pub enum Shown {
    /// All of it, except where the page has `…`.
    Whole,
    /// Some of its lines, in their order.
    SomeLines,
}

#[derive(Debug, Default)]
struct Step {
    command: String,
    answers: String,
    expected: Vec<String>,
}

impl Step {
    fn of(command: String) -> Self {
        Self { command, ..Self::default() }
    }

    /// Input is a terminal only for a command that has answers, so that no other one asks.
    fn shell_line(&self) -> String {
        if self.answers.is_empty() {
            return self.command.clone();
        }
        let quoted = |text| shlex::try_quote(text).unwrap();
        let (answers, command) = (quoted(&self.answers), quoted(&self.command));
        format!("printf %s {answers} | script --echo never -qec {command} /dev/null")
    }
}

fn steps(block: &Block) -> Vec<Step> {
    let Block { language, label: file, text, .. } = block;
    let command = match language.as_str() {
        "console" => return console_steps(text),
        _ if !file.is_empty() => {
            format!("mkdir -p \"$(dirname {file})\" && cat > {file} <<'END'\n{text}END")
        }
        "sh" => format!("(set -e\n{text})"),
        "toml" => {
            format!("cat >> ~/.config/mcp-confine/mcp.toml <<'END'\n{text}END\nmcp-trust list")
        }
        other => panic!("a `{other}` block cannot be run"),
    };
    vec![Step::of(command)]
}

fn console_steps(text: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for line in text.lines() {
        match (steps.last_mut(), line.split_at_checked(2)) {
            (Some(last), _) if last.command.ends_with('\\') => last.command += &format!("\n{line}"),
            (_, Some(("$ ", command))) => steps.push(Step::of(command.to_owned())),
            (Some(last), Some(("> ", answer))) => last.answers += &format!("{answer}\n"),
            (last, _) => last.expect("a command comes first").expected.push(line.into()),
        }
    }
    steps
}

/// What went otherwise than the page says, if anything.
pub fn run(world: &World, blocks: &[Block], shown: Shown) -> Option<String> {
    let steps: Vec<_> = blocks.iter().filter(|block| block.is_run).flat_map(steps).collect();
    let home = world.home.to_str().unwrap();
    let mut script = format!("PATH=$PATH:{:?}\n", example_path(""));
    for step in &steps {
        let line = step.shell_line().replace("/home/you", home);
        script += &format!("{line}\necho \"{END_OF_STEP}$?\"\n");
    }
    world.write(world.root.join("page.sh"), script);
    // Output is a terminal, so that reports are text.
    let mut shell = with_registries(world.program("script"));
    shell.args(["-qec", "bash ../../page.sh < /dev/null", "/dev/null"]).env("SHELL", "/bin/sh");
    let screen = without_progress(&shell.run().stdout).replace(home, "/home/you");

    let mut rest = screen.as_str();
    for step in &steps {
        let (output, after) = rest.split_once(END_OF_STEP).unwrap_or((rest, ""));
        let status;
        (status, rest) = after.split_once('\n').unwrap_or_default();
        let wanted = step.command.rsplit_once("# exit ").map_or("0", |(_, status)| status);
        let pattern = match shown {
            Shown::Whole if !step.expected.is_empty() => step.expected.join("\n"),
            _ => format!("…{}…", step.expected.join("…")),
        };
        let fault = match first_missing(output, &pattern) {
            _ if status.trim() != wanted.trim() => format!("ended with {}", status.trim()),
            Some(text) => format!("did not print {text:?} where the page has it"),
            None => continue,
        };
        return Some(format!("`{}` {fault}:\n{output}", step.command));
    }
    None
}

/// What stays on a terminal, where each line of progress is overwritten by the next.
fn without_progress(output: &str) -> String {
    let lines = output.lines().filter_map(|line| line.trim_end_matches('\r').rsplit('\r').next());
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// The first of the texts between the pattern's `…` that the output lacks at its place.
fn first_missing<'a>(output: &str, pattern: &'a str) -> Option<&'a str> {
    let packed = |text: &str| text.split_whitespace().collect::<String>();
    let (output, last) = (packed(output), pattern.matches('…').count());
    let mut rest = output.as_str();
    for (index, part) in pattern.split('…').enumerate() {
        let wanted = packed(part);
        let after = match (index == 0, index == last) {
            (true, true) => (rest == wanted).then_some(""),
            (true, false) => rest.strip_prefix(&wanted),
            (false, true) => rest.ends_with(&wanted).then_some(""),
            (false, false) => rest.split_once(&wanted).map(|(_, after)| after),
        };
        let Some(after) = after else { return Some(part) };
        rest = after;
    }
    None
}

fn outcome(block: &str, shown: Shown) -> Option<String> {
    let page = format!("<!-- run: echo a b > f -->\n```{block}\n```\n");
    run(&World::new(), &blocks(&page), shown)
}

#[test]
fn an_example_that_is_wrong_is_caught() {
    let outcome = |block| outcome(block, Shown::SomeLines);
    assert_eq!(outcome("console\n$ cat \\\n f\na…b\n$ false # exit 1"), None);
    assert!(outcome("console\n$ cat f\nb\na").is_some_and(|it| it.contains("did not print \"a\"")));
    assert!(outcome("sh\nfalse\ntrue").is_some_and(|fault| fault.contains("ended with 1")));
    assert!(outcome("toml\nstranger = 1").is_some());
}

#[test]
fn a_guide_that_leaves_out_output_must_say_so() {
    let fits = |lines| outcome(&format!("console\n$ seq 3\n{lines}"), Shown::Whole).is_none();
    assert_eq!(["1\n2\n3", "1\n…\n3", "…\n2\n…", "1\n…"].map(fits), [true; 4]);
    assert_eq!(["1\n3", "2\n…", "…\n2", "1\n2"].map(fits), [false; 4]);
}

#[test]
fn an_answer_is_typed_on_a_terminal() {
    let asks = "console\n$ test -t 0 && read word && echo \"got $word\"\n> yes\ngot yes";
    assert_eq!(outcome(asks, Shown::Whole), None);
}
