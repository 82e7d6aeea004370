//! The methods that may spend money or change an app.

use purser_protocol::{Coin, Denom, LeaseUuid};

use super::Purser;
use crate::{
    flows::{
        CloseResult, DomainArgs, DomainResult, FaucetResult, FundResult, ReleaseResult, Resumed, abandon_operation,
        allow_repository, buy_credit, close_app, close_one_lease, manage_domain, move_app, plan_deploy, request_faucet,
        restart_or_roll_back, restore_lease, resume_operations, resume_prompt, run_deploy, run_flow,
        update_with_manifest,
    },
    journal::RolloutKind,
    model::{
        DeployHooks, DeployResult, Error, FlowHooks, OperationId, Options, Plan, Prompt, UpResult,
        spec::{AppName, AppSpec},
    },
    money::wait_out_lost_journal,
    plan::WantedApp,
    reads::{WatchHooks, WatchPolicy, WatchReport, watch_once},
};

impl Purser {
    /// Creates a lease for a spec and starts its app. Calling it again after an interruption finishes the same lease.
    pub async fn deploy_app(
        &self,
        spec: AppSpec,
        hooks: &dyn DeployHooks,
        options: &Options,
    ) -> Result<DeployResult, Error> {
        Ok(run_deploy(&self.client, WantedApp::new(spec, None, options), hooks, options).await?.result)
    }

    /// Makes the app of this name run as the spec says: by creating, updating or replacing its lease, or by doing nothing.
    ///
    /// Its manifest gets a label with the name, by which any machine with the wallet finds it again.
    pub async fn up(
        &self,
        name: AppName,
        spec: AppSpec,
        hooks: &dyn DeployHooks,
        options: &Options,
    ) -> Result<UpResult, Error> {
        let wanted = WantedApp::new(spec, Some(name.clone()), options);
        let done = run_deploy(&self.client, wanted, hooks, options).await?;
        Ok(UpResult { result: done.result, name, action: done.action, credit_runs_out_at: done.credit_runs_out_at })
    }

    /// What [`Purser::up`] with this name, or [`Purser::deploy_app`] without one, would propose.
    ///
    /// It sends nothing, and of the hooks calls only `on_progress` and `on_resolve_sku`.
    pub async fn plan(
        &self,
        name: Option<AppName>,
        spec: AppSpec,
        hooks: &dyn DeployHooks,
        options: &Options,
    ) -> Result<Plan, Error> {
        plan_deploy(&self.client, name, spec, hooks, options).await
    }

    /// Creates a lease like a closed one, and starts it on the data that its provider has retained.
    ///
    /// Few providers retain data, and only for a time. Domains that are still free are set again.
    pub async fn restore(
        &self,
        lease: LeaseUuid,
        hooks: &dyn FlowHooks<DeployResult>,
        options: &Options,
    ) -> Result<DeployResult, Error> {
        run_flow!(self.client, hooks, options, |session| restore_lease(&session, lease, hooks, options).await)
    }

    /// Moves a running app, unchanged, to a new lease that has had no failures. Its data goes through its backup.
    ///
    /// With [`Options::snapshot`] it starts on that snapshot instead, after one has been taken of its present data.
    pub async fn move_app(
        &self,
        name_or_id: &str,
        hooks: &dyn FlowHooks<DeployResult>,
        options: &Options,
    ) -> Result<DeployResult, Error> {
        run_flow!(self.client, hooks, options, |session| move_app(&session, name_or_id, hooks, options).await)
    }

    /// The options with which a spec's repository may be read before its plan is approved, as a restore must.
    ///
    /// It asks first if a model has named the spec's files.
    #[doc(hidden)]
    pub async fn allow_repository(
        &self,
        spec: &AppSpec,
        hooks: &dyn FlowHooks<()>,
        options: &Options,
    ) -> Result<Options, Error> {
        let asked: Result<(), Error> =
            async { run_flow!(self.client, hooks, options, |session| allow_repository(&session, spec, hooks).await) }
                .await;
        asked.map(|()| options.clone().reading_repository())
    }

    /// Recreates an app's containers, keeping their volumes. It costs no fee.
    pub async fn restart(
        &self,
        lease: LeaseUuid,
        hooks: &dyn FlowHooks<ReleaseResult>,
        options: &Options,
    ) -> Result<ReleaseResult, Error> {
        restart_or_roll_back(&self.client, RolloutKind::Restart, lease, hooks, options).await
    }

    /// Goes back to the manifest that ran before the present one.
    ///
    /// While a failed update has not been undone, it goes to the last good one. Data in volumes does not go back. It costs no fee.
    pub async fn rollback(
        &self,
        lease: LeaseUuid,
        hooks: &dyn FlowHooks<ReleaseResult>,
        options: &Options,
    ) -> Result<ReleaseResult, Error> {
        restart_or_roll_back(&self.client, RolloutKind::Rollback, lease, hooks, options).await
    }

    /// Gives an active lease a manifest that the caller has written. It costs no fee, and is undone if it fails.
    #[doc(hidden)]
    pub async fn update_with_manifest(
        &self,
        lease: LeaseUuid,
        manifest: &str,
        hooks: &dyn FlowHooks<ReleaseResult>,
        options: &Options,
    ) -> Result<ReleaseResult, Error> {
        run_flow!(self.client, hooks, options, |session| {
            update_with_manifest(&session, lease, manifest, hooks, options).await
        })
    }

    /// Closes an active lease or cancels a pending one, for good. For one that has ended, nothing is asked or sent.
    pub async fn close_lease(
        &self,
        lease: LeaseUuid,
        hooks: &dyn FlowHooks<CloseResult>,
        options: &Options,
    ) -> Result<CloseResult, Error> {
        run_flow!(self.client, hooks, options, |session| close_one_lease(&session, lease, None, hooks).await)
    }

    /// Ends every lease of the app with this name, asking about each. Given a lease's id, it is [`Purser::close_lease`].
    ///
    /// An app has two leases while it is being replaced. The result is that of the oldest. Once this has succeeded,
    /// resuming an interrupted deploy does not bring the app back.
    pub async fn close_app(
        &self,
        name_or_id: &str,
        hooks: &dyn FlowHooks<CloseResult>,
        options: &Options,
    ) -> Result<CloseResult, Error> {
        close_app(&self.client, name_or_id, hooks, options).await
    }

    /// Sets, clears or looks up a domain. A change that is already so is not asked about or sent.
    pub async fn manage_domain(
        &self,
        args: DomainArgs,
        hooks: &dyn FlowHooks<DomainResult>,
        options: &Options,
    ) -> Result<DomainResult, Error> {
        manage_domain(&self.client, args, hooks, options).await
    }

    /// Moves tokens from the wallet into credit, for good.
    ///
    /// If an interrupted purchase of the same amount turns out to have been made, that is the result.
    pub async fn fund_credit(
        &self,
        amount: Coin,
        hooks: &dyn FlowHooks<FundResult>,
        options: &Options,
    ) -> Result<FundResult, Error> {
        run_flow!(self.client, hooks, options, |session| buy_credit(&session, amount, hooks).await)
    }

    /// Asks the network's faucet for each token that it offers, and waits up to half a minute for them.
    pub async fn request_faucet(&self) -> Result<FaucetResult, Error> {
        request_faucet(&self.client, None).await
    }

    /// The same, for one denom if one is named.
    #[doc(hidden)]
    pub async fn request_faucet_for(&self, denom: Option<&Denom>) -> Result<FaucetResult, Error> {
        request_faucet(&self.client, denom).await
    }

    /// Finishes each open operation, skipping those that another process is working on.
    ///
    /// Of the hooks, only `on_failure` is asked anything: the rest was approved before.
    pub async fn resume(&self, hooks: &dyn DeployHooks, options: &Options) -> Result<Vec<Resumed>, Error> {
        resume_operations(&self.client, hooks, options).await
    }

    /// What [`Purser::resume`] would take up, for a host that asks first; `None` if nothing is open.
    ///
    /// It lists running operations too, apart: one may be interrupted between the answer and the resuming.
    #[doc(hidden)]
    pub async fn resume_prompt(&self) -> Result<Option<Prompt>, Error> {
        resume_prompt(&self.client).await
    }

    /// Closes the record of an open operation without learning what became of it. That is a risk.
    pub async fn abandon(&self, id: &OperationId, hooks: &dyn FlowHooks<()>, options: &Options) -> Result<(), Error> {
        run_flow!(self.client, hooks, options, |session| abandon_operation(&session, id, hooks).await)
    }

    /// Waits until no transaction of a journal that was set aside can still land. Otherwise it makes no request.
    ///
    /// Every flow does this before it signs. A host calls it before a look-up whose answer must be final.
    #[doc(hidden)]
    pub async fn wait_out_lost_journal(&self, hooks: &dyn FlowHooks<()>, options: &Options) -> Result<(), Error> {
        wait_out_lost_journal(&self.client, hooks, options).await
    }

    /// Resumes open work, buys the credit that the policy calls for, and reports what needs a person.
    ///
    /// What has been told is kept in the journal, so an alert is news when it starts and once a day after that.
    /// Faults of the network are alerts. A wrong policy or wallet, a failing journal or an interruption is an error.
    pub async fn watch_once(
        &self,
        policy: &WatchPolicy,
        hooks: &dyn WatchHooks,
        options: &Options,
    ) -> Result<WatchReport, Error> {
        watch_once(&self.client, policy, hooks, options).await
    }
}
