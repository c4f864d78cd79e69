//! The driver.

mod chain;
mod lazy;
mod many;
mod official_clients;
mod routing;

use crate::support::{Client, descendants};

fn running_mocks(client: &Client) -> usize {
    descendants(client.pid()).iter().filter(|(_, name)| name == "mock-server").count()
}
