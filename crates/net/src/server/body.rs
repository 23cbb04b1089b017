//! A request's body, within a limit of size and of time.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body;
use tokio::time::timeout;

use super::{Request, Response, StatusCode, text};

const PATIENCE: Duration = Duration::from_secs(10);

/// The error is the answer to send.
#[allow(clippy::result_large_err)]
pub async fn body(request: Request, max_bytes: usize) -> Result<Bytes, Response> {
    let too_large =
        || text(StatusCode::PAYLOAD_TOO_LARGE, &format!("the limit is {max_bytes} bytes"));
    let body = request.into_body();
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(too_large());
    }
    match timeout(PATIENCE, Limited::new(body, max_bytes).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(text(StatusCode::BAD_REQUEST, "the body was cut short")),
        Err(_) => Err(text(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")),
    }
}
