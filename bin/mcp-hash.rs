fn main() -> std::process::ExitCode {
    mcp_confine::cli::finish(Err(anyhow::anyhow!("not supported")))
}
