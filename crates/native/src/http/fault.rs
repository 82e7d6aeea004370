//! From the HTTP stack's errors to the kinds that decide a retry.

use std::{error::Error, io, iter};

use purser_protocol::{TransportError, TransportFault, text::clean_to};

pub(super) fn classify(error: &(dyn Error + 'static)) -> TransportError {
    let causes: Vec<_> = iter::successors(Some(error), |error| cause_of(*error)).collect();
    if let Some(ours) = causes.iter().find_map(|cause| cause.downcast_ref::<TransportError>()) {
        return ours.clone();
    }
    let fault = causes.iter().rev().find_map(|cause| fault_of(*cause)).unwrap_or(TransportFault::Other);
    // The innermost says the most. It may quote a certificate, which the server wrote.
    TransportError::new(fault, clean_to(&causes.last().unwrap_or(&error).to_string(), 400))
}

/// An `io::Error` leaves the error that it wraps out of its chain of sources.
fn cause_of<'e>(error: &'e (dyn Error + 'static)) -> Option<&'e (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    }
}

fn fault_of(error: &(dyn Error + 'static)) -> Option<TransportFault> {
    use io::ErrorKind as Kind;
    if let Some(error) = error.downcast_ref::<hyper::Error>() {
        let cut_short = error.is_incomplete_message() || error.is_canceled() || error.is_closed();
        return cut_short.then_some(TransportFault::Reset);
    }
    match error.downcast_ref::<io::Error>()?.kind() {
        Kind::ConnectionRefused
        | Kind::HostUnreachable
        | Kind::NetworkUnreachable
        | Kind::NetworkDown
        | Kind::AddrNotAvailable => Some(TransportFault::Refused),
        Kind::ConnectionReset | Kind::ConnectionAborted | Kind::BrokenPipe | Kind::UnexpectedEof => {
            Some(TransportFault::Reset)
        }
        Kind::TimedOut => Some(TransportFault::TimedOut),
        _ => None,
    }
}
