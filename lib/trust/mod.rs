//! The person's front door.
