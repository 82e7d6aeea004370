//! Accounts: what they can do, what they cannot cost, and how their wallet looks after them.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use purser_core::{
    AccountNeed, AccountResult, Advice, BackupSnapshot, Error, ErrorKind, Limits, Policy, Purser, Repositories,
    Repository, RepositoryError, RiskKind, SecretName, SecretValue, WatchEventKind, WatchHooks, WatchPolicy,
    WatchReport,
};
use purser_protocol::{
    AccountName, Clock,
    chain::{AllowanceScope, Message},
};
use purser_sandbox::{Fault, PWR};

use crate::support::*;

/// Also what a day of `docker-nano` costs.
const DAY: u64 = 86_400;

fn name(text: &str) -> AccountName {
    text.parse().unwrap()
}

async fn create(wallet: &World, account: &str, credit: u64, fees: u64) -> Result<AccountResult, Error> {
    let (account, host) = (name(account), Host::new());
    Box::pin(wallet.purser().create_account(&account, &pwr(credit), &pwr(fees), &host, &wallet.options)).await
}

async fn close(wallet: &World, host: &Host) -> Result<AccountResult, Error> {
    Box::pin(wallet.purser().close_account(&name("ci"), host, &wallet.options)).await
}

/// A wallet, and a machine with only the key of its account `ci`.
async fn wallet_and_account(credit: u64, fees: u64) -> (World, World) {
    let wallet = World::new().wallet(&[pwr(100 * TOKEN)], &[pwr(TOKEN)]);
    create(&wallet, "ci", credit, fees).await.unwrap();
    let account = wallet.account("ci").await;
    (wallet, account)
}

/// As another program with the wallet's phrase would. Zero revokes it.
fn set_allowance(wallet: &World, account: &World, limit: u64) {
    let grantee = account.address().clone();
    let mut messages = vec![Message::RevokeAllowance(grantee.clone())];
    if limit > 0 {
        messages.push(Message::GrantAllowance { grantee, limit: vec![pwr(limit)], scope: AllowanceScope::Leases });
    }
    let messages = messages.iter().map(|message| message.encode(wallet.address())).collect();
    wallet.sandbox.send_as_other_client(wallet.address(), messages, 0).unwrap();
}

async fn names(wallet: &World) -> Vec<String> {
    wallet.purser().accounts().await.unwrap().iter().map(|account| account.name.to_string()).collect()
}

#[track_caller]
fn assert_asks_owner(error: &Error, wallet: &World, need: AccountNeed) {
    let advice = Advice::FundAccount { account: name("ci"), wallet: wallet.address().clone(), need };
    assert!(error.advice().contains(&advice), "{error}: {:?}", error.advice());
    assert!(!error.advice().iter().any(|advice| matches!(advice, Advice::FundWallet { .. })), "{:?}", error.advice());
}

#[tokio::test(start_paused = true)]
async fn an_account_runs_an_app_beside_the_wallets_with_no_token_of_its_own() {
    let (wallet, account) = wallet_and_account(TOKEN, 2 * TOKEN).await;
    assert_eq!(wallet.messages(), ["GrantAllowance+FundCredit"]);
    let production = wallet.up("shop", stack(json!({})), &Host::new()).await.unwrap().result.lease_uuid;
    let beside = wallet.plan(stack(json!({}))).await.unwrap();
    assert_eq!(beside.risks[0].advice, [Advice::UseSeparateAccount]);

    let host = Host::new();
    let staging = account.up("shop", stack(json!({})), &host).await.unwrap().result.lease_uuid;
    let plan = host.seen().plans.remove(0);
    assert_eq!((plan.account.unwrap().allowance, plan.risks), (vec![pwr(2 * TOKEN)], vec![]));
    let seen: Vec<_> = account.purser().apps().await.unwrap().iter().map(|app| app.lease_uuid).collect();
    assert_eq!(seen, [staging]);
    assert_eq!(*account.close(production, &Host::new()).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    let covered = wallet.purser().statuses_of_accounts(false).await.unwrap();
    assert_eq!((covered[0].account.clone(), covered[0].running), (Some(name("ci")), true));

    account.close(staging, &Host::new()).await.unwrap();
    let fees: u64 = account.transactions().iter().map(|tx| tx.fee[0].amount.saturating_u64()).sum();
    let report = account.purser().credit().await.unwrap();
    assert_eq!((report.wallet_balances, report.account.unwrap().allowance), (vec![], vec![pwr(2 * TOKEN - fees)]));
}

#[tokio::test(start_paused = true)]
async fn an_account_that_lacks_something_pays_nothing_and_says_who_must_give_it() {
    let (wallet, account) = wallet_and_account(100, 2 * TOKEN).await;
    let error = account.plan(web()).await.unwrap_err();
    assert_says(&error, &["The account ci needs at least 0.0035 PWR more credit"]);
    assert_asks_owner(&error, &wallet, AccountNeed::Credit);
    let error = account.purser().fund_credit(pwr(TOKEN), &Host::new(), &account.options).await.unwrap_err();
    assert_asks_owner(&error, &wallet, AccountNeed::Credit);

    let owner = wallet.purser();
    owner.fund_account(&name("ci"), Some(&pwr(TOKEN)), Some(&pwr(TOKEN)), &Host::new(), &wallet.options).await.unwrap();
    assert_eq!(account.plan(web()).await.unwrap().account.unwrap().allowance, [pwr(3 * TOKEN)]);
    set_allowance(&wallet, &account, 0);
    assert_asks_owner(&account.plan(web()).await.unwrap_err(), &wallet, AccountNeed::Fees);
    account.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn an_account_keeps_enough_to_close_every_lease() {
    let (wallet, account) = wallet_and_account(TOKEN, TOKEN).await;
    let error = loop {
        if let Err(error) = account.deploy(web(), &Host::new()).await {
            break error;
        }
    };
    assert_says(&error, &["still close its leases"]);
    assert_asks_owner(&error, &wallet, AccountNeed::Fees);
    let leases = account.leases();
    assert!(leases.len() > 1);
    let set =
        |number: u32| json!({"action": "set", "leaseUuid": leases[0].uuid, "fqdn": format!("a{number}.example.com")});
    let mut changes = 0;
    while account.domain(set(changes), &Host::new()).await.is_ok() {
        changes += 1;
    }
    for lease in &leases {
        account.close(lease.uuid, &Host::new()).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn the_phrase_alone_finds_the_accounts_and_a_closed_ones_key_is_never_used_again() {
    let (wallet, old) = wallet_and_account(TOKEN, TOKEN).await;
    create(&wallet, "staging", TOKEN, TOKEN).await.unwrap();
    let other = wallet.on_another_machine();
    assert_eq!(names(&other).await, ["ci", "staging"]);
    assert_says(create(&other, "ci", TOKEN, TOKEN).await.unwrap_err(), &["already"]);

    close(&other, &Host::new()).await.unwrap();
    let new = create(&other, "ci", TOKEN, TOKEN).await.unwrap();
    assert_ne!(new.address, *old.address());
    assert_eq!(names(&wallet).await, ["account-1", "staging", "ci"]);
    assert_eq!(wallet.purser().acting_as(name("ci")).address().await.unwrap(), new.address);
    assert_eq!(*wallet.purser().acting_as(name("cj")).apps().await.unwrap_err().kind(), ErrorKind::Missing);
}

#[tokio::test(start_paused = true)]
async fn on_a_node_with_no_index_names_come_from_the_journal_and_else_accounts_go_by_number() {
    let wallet = World::new();
    wallet.sandbox.inject(Fault::IndexOff);
    let made = create(&wallet, "ci", TOKEN, TOKEN).await.unwrap();
    let other = wallet.on_another_machine();
    assert_eq!([names(&wallet).await, names(&other).await], [["ci"], ["account-1"]]);
    assert_eq!(*other.account("account-1").await.address(), made.address);
}

#[tokio::test(start_paused = true)]
async fn a_name_that_may_have_gone_to_a_later_account_never_gives_the_closed_ones_key() {
    let (wallet, old) = wallet_and_account(TOKEN, TOKEN).await;
    wallet.sandbox.inject(Fault::IndexOff);
    let other = wallet.on_another_machine();
    create(&other, "staging", TOKEN, TOKEN).await.unwrap();
    assert_eq!(wallet.account("ci").await.address(), old.address());

    close(&wallet, &Host::new()).await.unwrap();
    create(&other, "ci", TOKEN, TOKEN).await.unwrap();
    let error = wallet.purser().account_key(&name("ci")).await.unwrap_err();
    assert_says(&error, &["whether a later one has taken its name"]);
    assert_eq!(wallet.account("account-1").await.address(), old.address());
}

/// Storage in which every repository is there, and empty.
struct EmptyRepositories;

#[async_trait]
impl Repositories for EmptyRepositories {
    async fn snapshots(&self, _: &Repository) -> Result<Vec<BackupSnapshot>, RepositoryError> {
        Ok(Vec::new())
    }

    async fn create(&self, _: &Repository) -> Result<(), RepositoryError> {
        unreachable!()
    }

    async fn secrets(
        &self,
        _: &Repository,
        _: &BackupSnapshot,
    ) -> Result<BTreeMap<SecretName, SecretValue>, RepositoryError> {
        unreachable!()
    }

    async fn verify(&self, _: &Repository, _: &BackupSnapshot) -> Result<(), RepositoryError> {
        unreachable!()
    }
}

#[tokio::test(start_paused = true)]
async fn the_phrase_alone_gives_an_accounts_backup_password_even_after_its_name_has_gone_to_another() {
    let (wallet, account) = wallet_and_account(TOKEN, TOKEN).await;
    let repository_of = async |purser: Purser| {
        let spec = flat(json!({"backup": {"repository": "rest:https://backups.example.com/all"}}));
        let (purser, host) = (purser.with_repositories(Arc::new(EmptyRepositories)), Host::new());
        Box::pin(purser.repository_of_spec("shop".parse().unwrap(), spec, &host, &wallet.options)).await.unwrap()
    };
    let from_the_phrase = |account: &str| wallet.on_another_machine().purser().acting_as(name(account));
    let own = repository_of(account.purser()).await;
    assert_eq!(repository_of(from_the_phrase("ci")).await, own);

    close(&wallet, &Host::new()).await.unwrap();
    create(&wallet, "ci", TOKEN, TOKEN).await.unwrap();
    assert_eq!(repository_of(from_the_phrase("account-1")).await, own);
    for other in [repository_of(from_the_phrase("ci")).await, repository_of(wallet.purser()).await] {
        assert!(other.location != own.location && other.password != own.password);
    }
}

#[tokio::test(start_paused = true)]
async fn the_wallet_buys_no_credit_with_what_closing_its_accounts_leases_would_cost() {
    let wallet = World::new().wallet(&[pwr(20 * TOKEN)], &[]);
    create(&wallet, "ci", TOKEN, 5 * TOKEN).await.unwrap();
    let account = wallet.account("ci").await;
    for _ in 0..5 {
        account.running(web()).await;
    }
    // An allowance that is used up leaves the chain, so only the journal still knows of the account.
    set_allowance(&wallet, &account, 0);
    let stranger = wallet.on_another_machine();
    let held = || wallet.sandbox.balance(wallet.address(), PWR).unwrap().saturating_u64();
    let refusal = async |world: &World, amount: u64| {
        let host = Host::new().declining();
        Box::pin(world.purser().fund_credit(pwr(amount), &host, &world.options)).await.unwrap_err()
    };
    let most = held() - TOKEN / 2;
    assert_eq!(*refusal(&stranger, most).await.kind(), ErrorKind::Declined);
    assert_says(refusal(&wallet, most).await, &["still pay for closing leases"]);
    let buying = wallet.with_options(wallet.options.clone().fund(pwr(most)));
    assert_says(buying.plan(web()).await.unwrap_err(), &["clos"]);
}

#[tokio::test(start_paused = true)]
async fn the_allowance_for_closing_an_account_does_not_count_against_the_days_fees() {
    let (wallet, account) = wallet_and_account(TOKEN, TOKEN).await;
    account.running(web()).await;
    let limited = wallet.purser().with_limits(Limits::default().fees_per_day([pwr(1)]));
    Box::pin(limited.close_account(&name("ci"), &Host::new(), &wallet.options)).await.unwrap();
    let paid = wallet.transactions().iter().map(|tx| tx.fee[0].amount.saturating_u64()).sum::<u64>();
    let error = Box::pin(limited.fund_credit(pwr(1), &Host::new(), &wallet.options)).await.unwrap_err();
    assert_fails(&error, "LIMIT_EXCEEDED", json!({"limit": "fees_per_day", "spent": pwr(TOKEN + paid)}));
}

#[tokio::test(start_paused = true)]
async fn the_wallet_closes_an_account_that_has_no_allowance_after_one_question_and_despite_its_limits() {
    let (wallet, account) = wallet_and_account(TOKEN, 2 * TOKEN).await;
    account.up("blog", web(), &Host::new()).await.unwrap();
    account.pending().await;
    set_allowance(&wallet, &account, 0);
    let limited = wallet.purser().with_limits(Limits::default().fees_per_day([pwr(1)]));
    let refusal = limited.close_account(&name("ci"), &Policy::approve(), &wallet.options).await.unwrap_err();
    assert_eq!(refusal.advice()[0], Advice::AcceptRisk { risk: RiskKind::DataLoss });
    assert_eq!(wallet.messages().len(), 2);

    let host = Host::new();
    let closed = limited.close_account(&name("ci"), &host, &wallet.options).await.unwrap();
    let [prompt] = host.seen().prompts.try_into().unwrap();
    let fees: u64 = closed.transactions.iter().map(|receipt| receipt.fee.coins[0].amount.saturating_u64()).sum();
    assert!(fees <= prompt.fee_ceiling[0].amount.saturating_u64());
    assert_eq!((closed.ended_leases.len(), account.leases().iter().any(|lease| lease.is_open())), (2, false));
    assert_eq!(wallet.purser().accounts().await.unwrap()[0].allowance, []);
    assert_eq!(close(&wallet, &Host::new()).await.unwrap().transactions, []);
}

#[tokio::test(start_paused = true)]
async fn credit_and_allowance_count_against_the_wallets_limits() {
    let wallet = World::new();
    let limits = Limits::default().credit_per_day([pwr(3 * TOKEN)]).fees_per_day([pwr(3 * TOKEN)]);
    let limited = wallet.purser().with_limits(limits);
    let create = async |account: &str, credit: u64, fees: u64| {
        limited.create_account(&name(account), &pwr(credit), &pwr(fees), &Host::new(), &wallet.options).await
    };
    create("ci", 2 * TOKEN, 2 * TOKEN).await.unwrap();
    let error = create("staging", 2 * TOKEN, TOKEN / 2).await.unwrap_err();
    assert_fails(&error, "LIMIT_EXCEEDED", json!({"limit": "credit_per_day"}));
    let error = create("staging", TOKEN, TOKEN).await.unwrap_err();
    assert_fails(&error, "LIMIT_EXCEEDED", json!({"limit": "fees_per_day"}));
    assert_says(create("staging", TOKEN, 1000).await.unwrap_err(), &["too little"]);
    assert_eq!(wallet.messages().len(), 1);
}

struct Courier;

#[async_trait]
impl WatchHooks for Courier {
    async fn on_news(&self, _: &WatchReport) -> bool {
        true
    }
}

async fn news_of_pass(world: &World, policy: WatchPolicy) -> Vec<WatchEventKind> {
    let limits = Limits::default().credit_per_day([pwr(5 * TOKEN)]).fees_per_day([pwr(5 * TOKEN)]);
    let policy = policy.top_up(seconds(4 * DAY), seconds(7 * DAY));
    let report =
        Box::pin(world.purser().with_limits(limits).watch_once(&policy, &Courier, &world.options)).await.unwrap();
    assert!(report.news.iter().all(|event| event.message.starts_with("Account ci: ")), "{:?}", report.news);
    report.news.iter().map(|event| event.kind).collect()
}

#[tokio::test(start_paused = true)]
async fn the_watch_covers_accounts_and_tops_them_up_only_when_told_to() {
    use WatchEventKind::*;
    let (wallet, account) = wallet_and_account(2 * DAY, TOKEN).await;
    account.running(web()).await;
    set_allowance(&wallet, &account, 1000);
    assert_eq!(news_of_pass(&wallet, WatchPolicy::default()).await, []);
    assert_eq!(news_of_pass(&wallet, WatchPolicy::default().cover_accounts()).await, [LowRunway, LowAllowance]);
    let topping_up = WatchPolicy::default().top_up_accounts();
    assert_eq!(news_of_pass(&wallet, topping_up.clone()).await, [CreditBought, AllowanceRefilled, Resolved, Resolved]);
    assert_eq!(news_of_pass(&wallet.on_another_machine(), topping_up.clone()).await, []);

    // Whoever has the key of a closed account can keep a lease open at their own cost.
    set_allowance(&wallet, &account, 0);
    wallet.clock.sleep(seconds(5 * DAY)).await;
    let before = wallet.sandbox.balance(wallet.address(), PWR).unwrap();
    assert_eq!(news_of_pass(&wallet, topping_up).await, [LowRunway, LowAllowance]);
    assert_eq!(wallet.sandbox.balance(wallet.address(), PWR).unwrap(), before);
}

#[tokio::test(start_paused = true)]
async fn a_key_does_nothing_on_another_chain_and_an_account_manages_no_accounts() {
    let (wallet, mut account) = wallet_and_account(TOKEN, TOKEN).await;
    assert_says(create(&account, "inner", TOKEN, TOKEN).await.unwrap_err(), &["the account ci cannot"]);
    let sent = account.purser().send_tokens(wallet.address(), &pwr(1), &Host::new(), &account.options).await;
    assert_says(sent.unwrap_err(), &["the account ci cannot send tokens"]);
    account.network.chain_id = "manifest-ledger-mainnet".to_owned();
    assert_says(account.plan(web()).await.unwrap_err(), &["the key is that of the account ci on"]);
}
