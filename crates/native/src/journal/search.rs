//! Finding a few records in a long journal.
//!
//! The indexes are over fields of the records' JSON, so SQLite itself keeps them up to date. They therefore hold what
//! an older purser writes to the same file too, and the file's format is the same with them as without.

use purser_core::{Entry, JournalSearch, Scope};
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior, params};
use serde_json::{Value, json};

use super::entry_of;

/// The place of each field in a record, of every version so far.
const OPERATION_ID: &str = "document ->> '$.operation.id'";
const LEASE: &str = "document ->> '$.operation.lease'";
const STARTED_AT: &str = "document ->> '$.operation.started_at'";
const DEPLOY: &str = "$.operation.purpose.deploy";
const ROLLOUT: &str = "$.operation.purpose.rollout";
const OPERATION_OF_TRANSACTION: &str = "document ->> '$.transaction.operation'";

/// An index is never changed under its name, since a file may have it already.
#[derive(Clone, Copy)]
enum Index {
    Version,
    Transactions,
    Leases,
    Names,
    Manifests,
    Starts,
}

impl Index {
    const ALL: [Self; 6] =
        [Self::Version, Self::Transactions, Self::Leases, Self::Names, Self::Manifests, Self::Starts];

    fn name(self) -> &'static str {
        match self {
            Self::Version => "entries_by_version",
            Self::Transactions => "transactions_by_operation",
            Self::Leases => "operations_by_lease",
            Self::Names => "operations_by_name",
            Self::Manifests => "deploys_by_manifest",
            Self::Starts => "operations_by_start",
        }
    }

    /// An entry for which this is null is not in the index.
    fn key(self) -> String {
        match self {
            Self::Version => {
                // An operation with no time would be missing from the day's spending, so it counts as damaged.
                let is_operation = format!("{OPERATION_ID} IS NOT NULL AND {STARTED_AT} GLOB '[0-9][0-9][0-9][0-9]-*'");
                let is_record = format!("({is_operation}) OR {OPERATION_OF_TRANSACTION} IS NOT NULL");
                // SQLite puts any text after every number.
                format!("coalesce({}, 'none')", field(&format!("iif({is_record}, document ->> '$.version', NULL)")))
            }
            Self::Transactions => field(OPERATION_OF_TRANSACTION),
            Self::Leases => field(LEASE),
            Self::Names => field(&format!("coalesce(document ->> '{DEPLOY}.name', document ->> '{ROLLOUT}.name')")),
            Self::Manifests => field(&format!(
                "iif(document ->> '{DEPLOY}.name' IS NOT NULL OR document ->> '{DEPLOY}.restores' IS NULL, \
                 document ->> '{DEPLOY}.meta_hash', NULL)"
            )),
            Self::Starts => field(STARTED_AT),
        }
    }

    fn creation(self) -> String {
        let key = self.key();
        let columns = match self {
            Self::Leases => format!("{key}, {}", kind_of_operation()),
            Self::Names => format!("{key}, {}", field(LEASE)),
            _ => key.clone(),
        };
        let name = self.name();
        format!("CREATE INDEX IF NOT EXISTS {name} ON entries (chain_id, signer, {columns}) WHERE {key} IS NOT NULL;")
    }

    /// The end of a query for the scope's entries whose key meets a condition.
    fn lookup(self, condition: &str) -> String {
        let (name, key) = (self.name(), self.key());
        format!(
            "FROM entries INDEXED BY {name} \
             WHERE chain_id = ?1 AND signer = ?2 AND {key} IS NOT NULL AND {key} {condition}"
        )
    }
}

/// SQLite fails on a document that is not JSON, and a damaged entry must be storable and findable like any other.
fn field(expression: &str) -> String {
    format!("iif(json_valid(document), {expression}, NULL)")
}

fn kind_of_operation() -> String {
    field(&format!(
        "CASE WHEN json_type(document, '{ROLLOUT}') IS NULL THEN 'other' \
         WHEN document ->> '{ROLLOUT}.name' IS NULL THEN 'rollout' ELSE 'named rollout' END"
    ))
}

pub(super) fn creation_of_indexes() -> String {
    Index::ALL.map(Index::creation).concat()
}

/// `None` if the file has no indexes and cannot be given them just now, as when its disk is full.
pub(super) fn search_entries(
    connection: &Connection,
    scope: &Scope,
    search: &JournalSearch,
) -> rusqlite::Result<Option<Vec<Entry>>> {
    match create_missing_indexes(connection) {
        Err(error) if !matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt)) => return Ok(None),
        created => created?,
    }
    let (operations, values) = operations_for(search);
    let ids = match search {
        JournalSearch::TransactionsOf(_) => "SELECT value FROM asked".to_owned(),
        _ => format!("SELECT {} FROM entries WHERE position IN operations", field(OPERATION_ID)),
    };
    let transactions = Index::Transactions.lookup(&format!("IN ({ids})"));
    let unreadable = Index::Version.lookup(&format!("> {}", Entry::RECORD_VERSION));
    let sql = format!(
        "WITH RECURSIVE asked(value) AS (SELECT value FROM json_each(?3)), {operations}
         SELECT id, open, document FROM entries WHERE position IN (
             SELECT position FROM operations
             UNION ALL SELECT position {transactions}
             UNION ALL SELECT position {unreadable}
             UNION ALL SELECT position FROM entries INDEXED BY open_entries WHERE chain_id = ?1 AND signer = ?2 AND open
         ) ORDER BY position"
    );
    let values = params![scope.chain_id, scope.signer.to_string(), values.to_string()];
    connection.prepare(&sql)?.query_map(values, entry_of)?.collect::<Result<_, _>>().map(Some)
}

/// A journal of an earlier release gets them at its first search, which then reads it whole.
fn create_missing_indexes(connection: &Connection) -> rusqlite::Result<()> {
    let sql = "SELECT count(*) FROM sqlite_schema WHERE name IN (SELECT value FROM json_each(?))";
    let present: u32 = connection.query_row(sql, [json!(Index::ALL.map(Index::name)).to_string()], |row| row.get(0))?;
    if present as usize == Index::ALL.len() {
        return Ok(());
    }
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    transaction.execute_batch(&creation_of_indexes())?;
    transaction.commit()
}

/// The definition of the table `operations(position)`, and the values that it finds in the table `asked`.
fn operations_for(search: &JournalSearch) -> (String, Value) {
    let operations = |query: String| format!("operations(position) AS MATERIALIZED ({query})");
    let select = |lookup: String| operations(format!("SELECT position {lookup}"));
    match search {
        JournalSearch::TransactionsOf(id) => (operations("SELECT NULL WHERE false".to_owned()), json!([id])),
        JournalSearch::OperationsOn(leases) => (select(Index::Leases.lookup("IN asked")), json!(leases)),
        JournalSearch::OutlinesOf(leases) => (operations(outlines_of("asked")), json!(leases)),
        JournalSearch::LastLeasesOf(name, count) => {
            (format!("{}, {}", last_leases(*count), operations(outlines_of("leases"))), json!([name]))
        }
        JournalSearch::LastDeploysOf(hashes) => {
            let deploys = Index::Manifests.lookup("= asked.value");
            let last = format!("SELECT (SELECT position {deploys} ORDER BY position DESC LIMIT 1) FROM asked");
            (operations(last), json!(hashes))
        }
        // Times are in UTC, so their text sorts as they do, but for the fractions of a second.
        JournalSearch::StartedSince(time) => {
            let second = time.strftime("%Y-%m-%dT%H:%M:%S").to_string();
            (select(Index::Starts.lookup(">= (SELECT value FROM asked)")), json!([second]))
        }
        JournalSearch::LastStarted(count) => {
            let order = format!(">= '' ORDER BY {} DESC LIMIT {count}", Index::Starts.key());
            (select(Index::Starts.lookup(&order)), json!([]))
        }
    }
}

/// For the leases in a table with the one column `value`.
fn outlines_of(leases: &str) -> String {
    let kind = kind_of_operation();
    let of_all = Index::Leases.lookup(&format!("IN {leases}"));
    let of_each = Index::Leases.lookup(&format!("= {leases}.value"));
    format!(
        "SELECT position {of_all} AND {kind} = 'other' UNION ALL
         SELECT (SELECT position {of_each} AND {kind} = 'named rollout' ORDER BY position DESC LIMIT 1) FROM {leases}"
    )
}

/// The definition of the table `leases(value)`. The chain's ids grow with time, and all come before `z`.
fn last_leases(count: u32) -> String {
    let lease = field(LEASE);
    let of_app = Index::Names.lookup("= (SELECT value FROM asked)");
    let on_latest = Index::Leases.lookup("IN (SELECT value FROM latest)");
    let kind = kind_of_operation();
    format!(
        "latest(value, number) AS MATERIALIZED (
             SELECT 'z', 0 UNION ALL
             SELECT (SELECT {lease} {of_app} AND {lease} < latest.value ORDER BY {lease} DESC LIMIT 1), number + 1
             FROM latest WHERE value IS NOT NULL AND number < {count}
         ),
         theirs(record) AS MATERIALIZED (SELECT document {on_latest} AND {kind} = 'other'),
         leases(value) AS MATERIALIZED (
             SELECT value FROM latest
             UNION SELECT record ->> '{DEPLOY}.restores' FROM theirs
             UNION SELECT replaced.value FROM theirs, json_each(record, '{DEPLOY}.succession.leases') AS replaced
         )"
    )
}
