//! The `mcp-init` that is mounted into an image.

use std::env::consts::ARCH;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::base::text::excerpt;

/// Each processor's name in an image, and in Rust.
const PROCESSORS: [(&str, &str); 2] = [("amd64", "x86_64"), ("arm64", "aarch64")];

/// The static Linux `mcp-init` for an image of this architecture. `own` is this machine's.
pub fn for_image(own: &Path, architecture: &str) -> Result<PathBuf> {
    let Some((_, processor)) = PROCESSORS.iter().find(|(name, _)| *name == architecture) else {
        bail!("its image is for `{}`, and only amd64 and arm64 can run", excerpt(architecture));
    };
    let init = match cfg!(target_os = "linux") && *processor == ARCH {
        true => own.to_owned(),
        false => own.with_file_name(format!("mcp-init-linux-{processor}")),
    };
    ensure!(
        init.is_file(),
        "its image is for {architecture}, which needs {}; that is a static Linux build of mcp-init, \
         and the packages for macOS have it",
        init.display()
    );
    check_init(&init)?;
    Ok(init)
}

/// Checks that there is an `mcp-init` for images of this machine's own architecture.
pub fn check_init_for_images(own: &Path) -> Result<()> {
    let architecture = PROCESSORS.iter().find(|(_, processor)| *processor == ARCH);
    for_image(own, architecture.map_or(ARCH, |(name, _)| name)).map(drop)
}

/// Checks that `mcp-init` is static. A dynamic one would run on the image's loader and libraries.
pub fn check_init(init: &Path) -> Result<()> {
    const PT_INTERP: u64 = 3;
    let file = File::open(init)?;
    let number = |at: u64, length: usize| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes[..length], at).map(|()| u64::from_le_bytes(bytes))
    };
    ensure!(
        number(0, 4)?.to_le_bytes().starts_with(b"\x7fELF"),
        "{} is not for Linux",
        init.display()
    );
    // The program headers of a 64-bit ELF file.
    let (table, size, count) = (number(32, 8)?, number(54, 2)?, number(56, 2)?);
    for index in 0..count {
        ensure!(
            number(table + index * size, 4)? != PT_INTERP,
            "{} is not static, so it cannot run in an image; install the static C library \
             (libc6-dev or glibc-static) and build mcp-confine again",
            init.display()
        );
    }
    Ok(())
}
