//! `mcp-prove`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use crate::base::cli::{Exit, Format, output};
use crate::policy::flags::SpecArgs;
use crate::tools::prove;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    spec: SpecArgs,

    /// A file or folder that the server must not be able to open; may be repeated
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// How to print the evidence [default: text on a terminal, json when piped]
    #[arg(long)]
    format: Option<Form>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    Text,
    Json,
    /// For pasting into a security review
    Markdown,
}

pub fn run(options: &Options) -> Result<Exit> {
    let spec = options.spec.load()?;
    crate::enforce::consent::require_to_start(&spec).with_context(|| spec.name().clone())?;
    let evidence = prove::gather(&spec, &options.paths).with_context(|| spec.name().clone())?;
    match options.format {
        Some(Form::Markdown) => output::print_text(evidence.markdown())?,
        Some(Form::Text) => output::report(Format::Text, &evidence)?,
        Some(Form::Json) => output::report(Format::Json, &evidence)?,
        None => output::report(Format::for_stdout(), &evidence)?,
    }
    Ok(Exit::yes_if(evidence.holds))
}
