//! Sandboxes, probed from inside on the real kernel.

#[cfg(target_os = "linux")]
mod broker;
mod choice;
pub mod given_files;
pub mod harness;
pub mod hiding;
pub mod isolation;
#[cfg(target_os = "linux")]
mod landlock;
pub mod lifeline;
pub mod limits;
pub mod mounts;
pub mod namespaces;
pub mod protection;
mod prove;
mod rules;
mod seatbelt;
mod sweep;

/// The tests that every runtime must pass, as tests of the module that this is used in.
macro_rules! isolation_suite {
    ($(#[$mark:meta])* $runtime:ident) => {
        $crate::sandbox::suite_of! {$(#[$mark])* $runtime;
            isolation::a_canary_in_the_home_cannot_be_read_even_at_start_up,
            isolation::the_hosts_environment_and_descriptors_are_absent,
            isolation::nothing_outside_can_be_reached_or_changed,
            isolation::no_privilege_is_held_or_can_be_gained,
            isolation::the_home_is_private_writable_and_kept,
            isolation::prove_finds_nothing_and_names_the_documented_differences,
            given_files::logs_beside_its_code_go_to_its_home_and_nothing_else_does,
            given_files::a_key_file_is_a_read_only_copy_that_only_the_server_gets,
            given_files::a_single_file_is_mounted_to_be_read_with_nothing_beside_it,
            mounts::mounts_give_exactly_their_access_and_new_files_are_the_persons,
            mounts::links_and_awkward_paths_work,
            protection::a_missing_setting_cannot_be_made_and_the_persons_own_is_left_alone,
            protection::no_set_id_file_is_left_and_no_fifo_is_written,
            lifeline::nothing_outlives_a_killed_owner,
            lifeline::nothing_outlives_a_killed_init,
            lifeline::nothing_outlives_a_killed_driver,
            limits::forking_without_end_meets_the_limit_by_name,
            limits::allocating_without_end_meets_the_limit_by_name,
            limits::memory_that_is_only_reserved_does_not_count,
            limits::a_cpu_limit_holds_or_refuses_the_start,
        }
    };
}

/// More tests, for the runtimes that make namespaces.
macro_rules! namespace_suite {
    ($(#[$mark:meta])* $runtime:ident) => {
        $crate::sandbox::suite_of! {$(#[$mark])* $runtime;
            namespaces::what_the_host_executes_stays_read_only_and_keys_are_hidden,
            hiding::hidden_files_stay_hidden_under_every_name,
            protection::what_git_runs_is_held_in_every_repository,
            protection::awkward_folder_names_neither_stop_a_start_nor_lose_protection,
            namespaces::the_sandbox_has_its_own_small_world,
            namespaces::only_the_listed_port_answers_and_a_key_stays_out_of_every_argv,
        }
    };
}

macro_rules! suite_of {
    (#[$mark:meta] $runtime:ident; $($file:ident::$test:ident,)+) => {$(
        #[test]
        #[$mark]
        fn $test() {
            $crate::sandbox::harness::Runtime::$runtime.test($crate::sandbox::$file::$test);
        }
    )+};
    ($runtime:ident; $($tests:tt)+) => {
        $crate::sandbox::suite_of! { #[cfg(test)] $runtime; $($tests)+ }
    };
}

pub(crate) use {isolation_suite, namespace_suite, suite_of};

mod bwrap {
    super::isolation_suite!(Bwrap);
    super::namespace_suite!(Bwrap);
}
