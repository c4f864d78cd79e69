//! The commands, and what they compose from the layers below: the driver, reviews and reports.

pub mod audit;
pub mod catalog;
pub mod ci;
pub mod colour;
pub mod commands;
pub mod diagnose;
pub mod doctor;
pub mod images;
pub mod import;
pub mod leftovers;
pub mod prove;
pub mod report;
pub mod session;
pub mod trust;
