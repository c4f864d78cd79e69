//! The commands, and what they compose from the layers below: the driver, reviews and reports.

pub mod audit;
pub mod ci;
pub mod commands;
pub mod doctor;
pub mod import;
pub mod session;
pub mod trust;
