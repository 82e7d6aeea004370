//! The next steps that follow from an error's kind and evidence, whichever flow it came from.

use super::{Error, kind::ErrorKind};
use crate::model::advice::{Advice, add_new_advice};

impl Error {
    /// What to do next, the most useful step first. [`Error::next_step`] says the same, and more, in words.
    pub fn advice(&self) -> Vec<Advice> {
        let mut advice = Vec::new();
        if self.unfinished().is_some() {
            advice.push(Advice::Resume);
        }
        add_new_advice(&mut advice, self.0.advice.iter().cloned());
        add_new_advice(&mut advice, self.advice_for_kind());
        advice
    }

    /// The part of that advice which [`Error::next_step`] puts in words.
    #[doc(hidden)]
    pub fn advice_in_next_step(&self) -> &[Advice] {
        if self.next_step().is_some() { &self.0.advice } else { &[] }
    }

    fn advice_for_kind(&self) -> Vec<Advice> {
        match (self.kind(), self.lease()) {
            (ErrorKind::WalletMissing, _) => vec![Advice::CreateWallet],
            (ErrorKind::UnknownSize(_), _) => vec![Advice::ChooseSize],
            (ErrorKind::AmbiguousSize(..), _) => vec![Advice::ChooseSku],
            (ErrorKind::PriceChanged, Some(lease)) => vec![Advice::RunAgain, Advice::close(lease)],
            (ErrorKind::ReleaseFailed | ErrorKind::LeaseEnded(_), Some(lease)) => vec![Advice::see_doctor(lease)],
            (_, Some(lease)) if self.is_partial() => vec![Advice::see_doctor(lease), Advice::close(lease)],
            (ErrorKind::Unconfirmed, Some(lease)) => vec![Advice::see_doctor(lease)],
            _ => Vec::new(),
        }
    }
}
