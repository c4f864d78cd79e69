//! podman and Docker. Run by root they are rootful, and for the ordinary user podman is rootless.

mod chaos;
mod images;
mod in_a_virtual_machine;
mod refusals;
mod stand_ins;
mod sweep;

macro_rules! engine_suite {
    ($module:ident, $runtime:ident) => {
        mod $module {
            crate::sandbox::isolation_suite!(
                #[ignore = "needs scripts/test"]
                $runtime
            );
            crate::sandbox::namespace_suite!(
                #[ignore = "needs scripts/test"]
                $runtime
            );
        }
    };
}

engine_suite!(podman, Podman);
engine_suite!(docker, Docker);

use crate::sandbox::harness::{Runtime, Stage};

fn with_each_engine(test: fn(&Stage)) {
    Runtime::Podman.test(test);
    Runtime::Docker.test(test);
}
