//! The tools that keep the names and shapes of upstream's TypeScript servers, with `list_apps` and `rollback_app`,
//! which are modelled on them. Where an operation does a tool's job, the tool only translates to and from it.

mod app_reference;
mod catalog;
mod credit;
mod deploy;
mod diagnosis;
mod domains;
mod leases;
mod lenient_spec;
mod logs;
mod maintenance;
mod manifest_preview;
mod provider_records;
mod readiness;
mod records;
mod releases;
mod status;
mod translation;
mod update;
mod wallet;

pub(crate) use translation::Translation;
use translation::{READING, Reply, Served, UpstreamTool, perform_with, tool};

use crate::Tool;

pub(crate) fn tools() -> Vec<Tool> {
    vec![
        tool::<deploy::DeployAppOrchestrated>(),
        tool::<domains::ManageDomain>(),
        tool::<domains::LookUpCustomDomain>(),
        tool::<diagnosis::TroubleshootDeployment>(),
        tool::<leases::CloseLeaseOrchestrated>(),
        tool::<deploy::DeployApp>(),
        tool::<update::UpdateApp>(),
        tool::<leases::CloseLease>(),
        tool::<domains::SetItemCustomDomain>(),
        tool::<status::ListApps>(),
        tool::<status::AppStatus>(),
        tool::<status::WaitForAppReady>(),
        tool::<logs::GetLogs>(),
        tool::<diagnosis::AppDiagnostics>(),
        tool::<releases::AppReleases>(),
        tool::<maintenance::RestartApp>(),
        tool::<maintenance::RollbackApp>(),
        tool::<maintenance::RestoreApp>(),
        tool::<credit::CreditBalance>(),
        tool::<credit::FundCredit>(),
        tool::<catalog::BrowseCatalog>(),
        tool::<catalog::GetSkus>(),
        tool::<catalog::GetProviders>(),
        tool::<readiness::CheckDeploymentReadiness>(),
        tool::<leases::LeasesByTenant>(),
        tool::<domains::LeaseByCustomDomain>(),
        tool::<wallet::GetAccountInfo>(),
        tool::<wallet::RequestFaucet>(),
        manifest_preview::tool(),
    ]
}
