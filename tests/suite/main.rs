//! The integration tests: a folder per area, a file per behaviour.

// Some helpers serve only the tests that need Linux.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod support;

mod audit;
mod config;
mod containers;
mod credentials;
mod egress;
mod front_door;
mod guard;
mod layers;
mod linking;
mod manifests;
mod manual;
mod packages;
mod remote;
mod robustness;
mod sandbox;
mod session;
mod teams;
mod threat_model;
mod trust;
