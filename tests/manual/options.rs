//! The parts of a page that come from a command's clap definition.

use clap::{Arg, Command};

use crate::roff;

pub fn synopsis(command: &Command) -> String {
    let all = [command].into_iter().chain(command.get_subcommands());
    format!(".SH SYNOPSIS\n.nf\n{}.fi\n", all.map(usage).collect::<String>())
}

fn usage(command: &Command) -> String {
    let usage = command.clone().render_usage().to_string();
    let lines = usage.trim_start_matches("Usage:").lines().map(str::trim);
    let own = lines.filter(|line| !(command.has_subcommands() && line.ends_with("<COMMAND>")));
    own.map(|line| format!("{}\n", roff::escape(line))).collect()
}

/// The help text after its first paragraph.
pub fn details(command: &Command) -> String {
    let long = command.get_long_about().map(ToString::to_string).unwrap_or_default();
    long.split("\n\n").skip(1).map(|text| format!(".PP\n{}\n", roff::help(text))).collect()
}

/// An option that all subcommands take is listed once.
pub fn sections(command: &Command) -> String {
    let mut text = format!(".SH OPTIONS\n{}", list(command.get_arguments()));
    if command.has_subcommands() {
        text += ".SH COMMANDS\n";
    }
    let is_inherited = |arg: &Arg| {
        let mut outer = command.get_arguments().filter(|outer| outer.is_global_set());
        arg.get_id() == "help" || outer.any(|outer| outer.get_id() == arg.get_id())
    };
    for inner in command.get_subcommands() {
        let about = inner.get_about().map(ToString::to_string).unwrap_or_default();
        text += &format!(".SS {}\n{}.\n", roff::escape(inner.get_name()), roff::help(&about));
        text += &details(inner);
        text += &list(inner.get_arguments().filter(|arg| !is_inherited(arg)));
    }
    text
}

fn list<'a>(args: impl Iterator<Item = &'a Arg>) -> String {
    let mut args: Vec<_> = args.filter(|arg| !arg.is_hide_set()).collect();
    args.sort_by_key(|arg| !arg.is_positional());
    args.iter().map(|arg| format!(".TP\n{}\n{}\n", tag(arg), roff::help(&help(arg)))).collect()
}

fn tag(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("-{short}"));
    let flags = short.into_iter().chain(arg.get_long().map(|long| format!("--{long}")));
    let flags: Vec<_> = flags.map(|flag| format!("\\fB{}\\fR", roff::escape(&flag))).collect();
    let values = arg.get_value_names().filter(|_| arg.get_action().takes_values());
    let values = values.into_iter().flatten().map(|it| format!(" \\fI{}\\fR", roff::escape(it)));
    (flags.join(", ") + &values.collect::<String>()).trim_start().to_owned()
}

fn help(arg: &Arg) -> String {
    let help = match arg.get_id().as_str() {
        "help" => Some("Print help".to_owned()),
        _ => arg.get_long_help().or(arg.get_help()).map(ToString::to_string),
    };
    let mut text = help.unwrap_or_else(|| panic!("`{}` has no help text", arg.get_id()));
    if arg.get_action().takes_values() {
        let choices = arg.get_possible_values();
        let choices: Vec<_> = choices.iter().map(|choice| choice.get_name()).collect();
        if !choices.is_empty() {
            text += &format!(" [one of: {}]", choices.join(", "));
        }
        if let [default] = arg.get_default_values() {
            text += &format!(" [default: {}]", default.display());
        }
    }
    if let Some(variable) = arg.get_env() {
        text += &format!(" [variable: {}]", variable.display());
    }
    text
}
