//! The attempts that macOS makes in its own way, or that only it has.

use std::ffi::{CString, c_char};
use std::io;

use super::{Outcome, checked};

unsafe extern "C" {
    static bootstrap_port: u32;
    fn bootstrap_look_up(bootstrap: u32, name: *const c_char, port: *mut u32) -> i32;
}

pub fn attempt(words: &[&str]) -> Option<Outcome> {
    Some(match *words {
        ["setxattr", path] => {
            let (path, name) = (CString::new(path).unwrap(), c"user.probe".as_ptr());
            // SAFETY: both strings stay valid, and the value is the first byte of the name.
            checked(unsafe { libc::setxattr(path.as_ptr(), name, name.cast(), 1, 0, 0) })
        }
        // It finds a service, and sends it nothing.
        ["service", name] => {
            const NOT_PRIVILEGED: i32 = 1100;
            let name = CString::new(name).unwrap();
            // SAFETY: the name and the place for the port stay valid.
            match unsafe { bootstrap_look_up(bootstrap_port, name.as_ptr(), &mut 0) } {
                0 => Ok(String::new()),
                NOT_PRIVILEGED => Err(io::Error::from_raw_os_error(libc::EPERM)),
                other => Err(io::Error::other(format!("status {other}"))),
            }
        }
        _ => return None,
    })
}
