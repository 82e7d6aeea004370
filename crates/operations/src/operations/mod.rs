//! The operations, a file each.

mod abandon;
mod catalog;
mod clear_domain;
mod credit;
mod deployed;
mod doctor;
mod down;
mod fund_credit;
mod history;
mod list;
mod list_backups;
mod list_secrets;
mod logs;
mod look_up_domain;
mod move_app;
mod open;
mod plan;
mod releases;
mod restart;
mod restore;
mod resume;
mod rollback;
mod set_domain;
mod set_secret;
mod status;
mod take_backup;
mod up;

pub use abandon::{Abandon, Abandoned};
pub use catalog::Catalog;
pub use clear_domain::ClearDomain;
pub use credit::Credit;
pub use deployed::Deployed;
pub use doctor::{Doctor, Examination};
pub use down::Down;
pub use fund_credit::FundCredit;
pub use history::History;
pub use list::List;
pub use list_backups::ListBackups;
pub use list_secrets::{ListSecrets, ListedSecrets};
pub use logs::Logs;
pub use look_up_domain::LookUpDomain;
pub use move_app::MoveApp;
pub use open::{Open, WebAddress};
pub use plan::Plan;
pub use releases::Releases;
pub use restart::Restart;
pub use restore::{Restore, RestoredApp};
pub use resume::{Resume, ResumedOperations};
pub use rollback::Rollback;
pub use set_domain::{ClaimedDomain, SetDomain};
pub use set_secret::SetSecret;
pub use status::{Status, StatusWithRecords};
pub use take_backup::TakeBackup;
pub use up::Up;

use crate::{Declaration, Operation, Visitor};

/// The list of operations. Every host offers what is named here, in this order.
pub fn visit_all(visitor: &mut impl Visitor) {
    visitor.visit::<Up>();
    visitor.visit::<Plan>();
    visitor.visit::<List>();
    visitor.visit::<Status>();
    visitor.visit::<Open>();
    visitor.visit::<Logs>();
    visitor.visit::<Doctor>();
    visitor.visit::<Releases>();
    visitor.visit::<Restart>();
    visitor.visit::<Rollback>();
    visitor.visit::<Restore>();
    visitor.visit::<MoveApp>();
    visitor.visit::<Down>();
    visitor.visit::<SetDomain>();
    visitor.visit::<ClearDomain>();
    visitor.visit::<LookUpDomain>();
    visitor.visit::<ListSecrets>();
    visitor.visit::<SetSecret>();
    visitor.visit::<ListBackups>();
    visitor.visit::<TakeBackup>();
    visitor.visit::<Resume>();
    visitor.visit::<History>();
    visitor.visit::<Catalog>();
    visitor.visit::<Credit>();
    visitor.visit::<FundCredit>();
}

/// The declaration of each operation in the list.
pub fn declarations() -> Vec<&'static Declaration> {
    struct Collecting(Vec<&'static Declaration>);
    impl Visitor for Collecting {
        fn visit<O: Operation>(&mut self) {
            self.0.push(O::DECLARATION);
        }
    }
    let mut collecting = Collecting(Vec::new());
    visit_all(&mut collecting);
    collecting.0
}
