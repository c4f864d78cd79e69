//! The text of `with`, `constraints` and `python`. It reaches uv, so none of it may be an option, a
//! path or a URL.

use anyhow::{Result, ensure};

use crate::base::text::excerpt;

/// Checks a requirement such as `pydantic<2.12` or `tomli; python_version < "3.11"`.
pub fn check_requirement(text: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " _.-+*'\"()[]<>=!~,;".contains(c);
    let name = text.split(|c| " ([<>=!~;".contains(c)).next().unwrap_or_default().to_lowercase();
    let is_file = [".whl", ".zip", ".tgz", ".tbz", ".txz", ".tlz", ".tar"]
        .iter()
        .any(|ending| name.ends_with(ending) || name.contains(".tar."));
    ensure!(
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(is_plain)
            && !text.contains(" -")
            && !is_file,
        "a requirement is a registry's package with optional versions, as in `pydantic<2.12`, \
         and the one for `{}` is not",
        excerpt(name.split(['+', ':', '@']).next().unwrap_or_default())
    );
    Ok(())
}

pub fn check_python(text: &str) -> Result<()> {
    ensure!(
        text.trim_start_matches(['<', '>', '=', '~']).starts_with('3')
            && text.chars().all(|c| c.is_ascii_digit() || ".,<>=!~*".contains(c)),
        "`python` is a version such as \"3.12\" or a range such as \">=3.11,<3.13\", not `{}`",
        excerpt(text)
    );
    Ok(())
}

/// The requirements of a file, without its comments.
pub fn requirements_in(text: &str) -> Result<Vec<String>> {
    let joined = text.replace("\\\r\n", " ").replace("\\\n", " ");
    let lines = joined.lines().filter_map(|line| line.split('#').next()?.split(" --hash").next());
    let lines = lines.map(str::trim).filter(|line| !line.is_empty());
    lines.map(|line| check_requirement(line).map(|()| line.to_owned())).collect()
}
