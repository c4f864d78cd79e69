//! Landlock rules, enforced in full at a stated level or not at all.

use std::fs::File;
use std::{io, ptr};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope,
};

use crate::os::rights::{Right, SCOPES, SOCKET_FILES};

/// Below this level, any rule also forbids moving a file to another folder, which breaks servers.
pub const USABLE: u32 = 2;

/// The kernel's level, up to the highest that is used here. 0 means no Landlock.
pub fn kernel_level() -> u32 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    let level = unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0usize, ASK_VERSION)
    };
    u32::try_from(level).unwrap_or(0).min(SOCKET_FILES)
}

pub struct Rules {
    ruleset: RulesetCreated,
    abi: ABI,
}

impl Rules {
    /// Rules that allow no file, and no TCP unless `allow_tcp`.
    pub fn new(level: u32, allow_tcp: bool) -> io::Result<Self> {
        let abi = ABI::from(level as i32);
        let create = || {
            let mut ruleset = Ruleset::default()
                .set_compatibility(CompatLevel::HardRequirement)
                .handle_access(AccessFs::from_all(abi))?;
            if level >= SCOPES {
                ruleset = ruleset.scope(Scope::from_all(abi))?;
            }
            if !allow_tcp {
                ruleset = ruleset.handle_access(AccessNet::from_all(abi))?;
            }
            ruleset.create()
        };
        Ok(Self { ruleset: create().map_err(io::Error::other)?, abi })
    }

    /// Grants a right on a file, or below a folder. No right lets the server make a device, or
    /// connect to a socket that was made outside.
    pub fn allow(&mut self, held: &File, right: Right) -> io::Result<()> {
        let read = AccessFs::from_read(self.abi);
        let mut access = match right {
            Right::Read => read,
            Right::Device => read | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev,
            Right::Write => !(AccessFs::ResolveUnix | AccessFs::MakeChar | AccessFs::MakeBlock),
        } & AccessFs::from_all(self.abi);
        if !held.metadata()?.is_dir() {
            access &= AccessFs::from_file(self.abi);
        }
        (&mut self.ruleset).add_rule(PathBeneath::new(held, access)).map_err(io::Error::other)?;
        Ok(())
    }

    pub(super) fn enforce(self) -> io::Result<()> {
        match self.ruleset.restrict_self().map_err(io::Error::other)?.ruleset {
            RulesetStatus::FullyEnforced => Ok(()),
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}
