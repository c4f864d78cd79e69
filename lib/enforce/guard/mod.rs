//! The guard: one server's pin and call checks, between a client and that server.
//!
//! `lifecycle` decides when the server starts and stops and which requests wait. `session` feeds it
//! events and carries out its actions: `supervisor` does the slow jobs, `checks` gives each call a
//! verdict, and `results` cleans each reply.

mod admission;
mod asking;
mod call;
mod checks;
mod code_watch;
mod context;
mod cursors;
mod folders;
mod grants;
mod inputs;
mod lifecycle;
mod live;
mod notices;
mod pin;
mod project;
mod provenance;
mod refusal;
mod reload;
mod reporter;
mod results;
mod secret_index;
mod served;
mod session;
mod subscriptions;
mod supervisor;
mod upstream;
mod view;
mod withheld;

pub use asking::ReviewAsker;
pub use context::{Caller, origin_of};
pub use live::{Live, read_live};
pub use reload::Follower;
pub use served::RESULTS_ARE_DATA;
pub use session::serve;
pub use upstream::ServerCommand;
