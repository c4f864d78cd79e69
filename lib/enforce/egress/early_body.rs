//! A request's body that is read before its head is sent, for a signature or a key in it.

use std::io::{BufRead, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use super::http::{Body, Framing, Rejection};
use crate::base::input_limits::MIB;

/// For all connections together, since the proxy's memory is outside the server's limits.
const MOST_BYTES: u64 = 64 * MIB as u64;
static HELD_BYTES: AtomicU64 = AtomicU64::new(0);

pub struct EarlyBody {
    pub bytes: Vec<u8>,
    reserved: u64,
}

impl EarlyBody {
    /// `None`, with nothing read, if its length is unknown or there is no room for it.
    pub fn read(from: impl BufRead, framing: Framing) -> Result<Option<Self>, Rejection> {
        let Framing::Length(reserved @ ..=MOST_BYTES) = framing else { return Ok(None) };
        let mut body = Self { bytes: Vec::new(), reserved };
        if HELD_BYTES.fetch_add(reserved, Ordering::Relaxed) + reserved > MOST_BYTES {
            return Ok(None);
        }
        let read = Body::new(from, framing).read_to_end(&mut body.bytes);
        read.map(|_| Some(body)).map_err(|_| Rejection::malformed("the body is cut short"))
    }
}

impl Drop for EarlyBody {
    fn drop(&mut self) {
        HELD_BYTES.fetch_sub(self.reserved, Ordering::Relaxed);
    }
}
