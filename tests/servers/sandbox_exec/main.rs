//! Stands in for `sandbox-exec` on Linux: `sandbox-exec -f PROFILE [-DNAME=VALUE]… COMMAND…`.
//!
//! It stops each system call that the isolation suite makes, and asks a `model` of macOS whether the
//! profile allows it. It is no sandbox: it sees few calls, and a hostile program could race it.
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod calls;
#[cfg(target_os = "linux")]
mod model;
#[cfg(target_os = "linux")]
mod supervisor;

fn main() {
    #[cfg(target_os = "linux")]
    {
        let words: Vec<_> = std::env::args_os().skip(1).collect();
        assert_eq!(words[0], "-f");
        let count = words[2..].iter().take_while(|it| it.as_encoded_bytes().starts_with(b"-D"));
        let (parameters, command) = words[2..].split_at(count.count());
        let profile = std::fs::read_to_string(&words[1]).unwrap();
        supervisor::run(model::Model::new(&profile, parameters), command);
    }
}
