//! Builds in the catalog, and links `mcp-init` statically.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    list_profiles(&folder)?;
    link_init_statically(&folder)
}

/// Writes an array with the text of each `catalog/*.toml`, for `lib/tools/catalog` to include.
fn list_profiles(folder: &Path) -> io::Result<()> {
    println!("cargo::rerun-if-changed=catalog");
    let files = fs::read_dir("catalog")?.map(|file| Ok(file?.path()));
    let mut files = files.collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it == "toml"));
    files.sort_by_key(|file| file.with_extension(""));
    let texts = files.iter().map(fs::read_to_string).collect::<io::Result<Vec<_>>>()?;
    fs::write(folder.join("profiles.rs"), format!("{texts:?}"))
}

/// Lets `mcp-init` run in any image.
///
/// Cargo has no per-binary `crt-static`, and `cargo install --git` ignores `.cargo/config.toml`.
/// So for that one binary, linker scripts stand in for the shared libraries that rustc names.
fn link_init_statically(folder: &Path) -> io::Result<()> {
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") != "linux" || target("ENV") != "gnu" || target("FEATURE").contains("crt-static")
    {
        return Ok(());
    }
    // scripts/package sets this, and builds `mcp-init` for musl instead.
    println!("cargo::rerun-if-env-changed=MCP_CONFINE_SEPARATE_INIT");
    if env::var_os("MCP_CONFINE_SEPARATE_INIT").is_some() {
        return Ok(());
    }
    let parts = ["libc.a", "libgcc_eh.a", "libgcc.a", "libm.a", "rcrt1.o"].map(linker_file);
    let [Some(libc), Some(unwinder), Some(libgcc), Some(libm), Some(_)] = parts else {
        println!("cargo::warning=no static C library: mcp-init will not run in container images");
        return Ok(());
    };

    let group = format!("GROUP({libc:?} {unwinder:?} {libgcc:?})\n");
    for name in ["c", "gcc_s", "util", "rt", "pthread", "dl"] {
        fs::write(folder.join(format!("lib{name}.so")), &group)?;
    }
    fs::write(folder.join("libm.so"), format!("INPUT({libm:?})\n"))?;
    println!("cargo::rustc-link-arg-bin=mcp-init=-L{}", folder.display());
    println!("cargo::rustc-link-arg-bin=mcp-init=-static-pie");
    Ok(())
}

fn linker_file(name: &str) -> Option<String> {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let output = Command::new(linker).arg(format!("-print-file-name={name}")).output().ok()?;
    let path = String::from_utf8(output.stdout).ok()?.trim_end().to_owned();
    // The driver repeats the bare name of a file that it does not have.
    Path::new(&path).is_absolute().then_some(path)
}
