//! The tools for custom domains.

use purser_core::{DomainHolder, DomainResult, DomainState, Error, ErrorKind};
use purser_operations::{
    Context, Declaration, Failure, Operation,
    operations::{ClearDomain, LookUpDomain, SetDomain},
};
use purser_protocol::{LeaseUuid, text::clean};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    READING, Reply, Served, UpstreamTool,
    app_reference::AppReference,
    leases::ConfirmedTransaction,
    perform_with,
    records::{self, Record, UnusedGasMultiplier},
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct ManageDomain {
    /// `set` attaches `fqdn`; `clear` releases the domain.
    action: DomainAction,
    lease_uuid: Option<AppReference>,
    /// For `set`: the domain, such as app.example.com, with no scheme.
    fqdn: Option<String>,
    /// The service, if the app has several.
    service_name: Option<String>,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum DomainAction {
    Set,
    Clear,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ManagedDomain {
    action: DomainAction,
    #[serde(flatten)]
    state: DomainState,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dns: Vec<String>,
}

impl ManageDomain {
    fn other_arguments(&self) -> Value {
        let service = self.service_name.as_deref().map(str::trim);
        match self.action {
            DomainAction::Set => json!({"service": service, "fqdn": self.fqdn.as_deref().map(str::trim)}),
            DomainAction::Clear => json!({"service": service}),
        }
    }
}

impl UpstreamTool for ManageDomain {
    const DECLARATION: &Declaration = &Declaration {
        name: "manage_domain_orchestrated",
        title: "Attach or release a custom domain",
        description: "Attaches a domain name of the user's own to a deployed app, or releases it. It costs a fee, and \
            the user is asked first. DNS is not changed: `dns` names the record to add.",
        ..*SetDomain::DECLARATION
    };
    const SERVES: &[Served] = &[Served::by_action::<SetDomain>("set"), Served::by_action::<ClearDomain>("clear")];

    type Output = ManagedDomain;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        // Upstream's schema requires only `action`, and ours may not require more.
        let app = self.lease_uuid.as_ref().ok_or_else(|| Failure::bad_input("`lease_uuid` is required"))?;
        let arguments = self.other_arguments();
        let Reply { result: (change, dns), screen, links } = match self.action {
            DomainAction::Set => app.perform::<SetDomain>(arguments, context).await?.map(|set| (set.result, set.dns)),
            DomainAction::Clear => app.perform::<ClearDomain>(arguments, context).await?.map(|it| (it, Vec::new())),
        };
        let (DomainResult::Set(state) | DomainResult::Clear(state)) = change else {
            return Err(Error::new(ErrorKind::QueryFailed, "the domain's new state is unknown").into());
        };
        Ok(Reply { result: ManagedDomain { action: self.action, state, dns }, screen, links })
    }

    fn headline(&self) -> String {
        match (&self.lease_uuid, self.action) {
            (Some(app), DomainAction::Set) => app.headline::<SetDomain>(self.other_arguments()),
            (Some(app), DomainAction::Clear) => app.headline::<ClearDomain>(self.other_arguments()),
            (None, _) => Self::DECLARATION.title.to_owned(),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct SetItemCustomDomain {
    lease_uuid: AppReference,
    /// The domain to attach, such as app.example.com.
    custom_domain: Option<String>,
    /// The service, if the app has several.
    service_name: Option<String>,
    /// True releases the domain, in place of `custom_domain`.
    #[serde(default)]
    clear: bool,
    #[serde(flatten)]
    _gas: UnusedGasMultiplier,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ItemDomain {
    lease_uuid: LeaseUuid,
    service_name: String,
    custom_domain: String,
    #[serde(flatten)]
    transaction: Option<ConfirmedTransaction>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dns: Vec<String>,
}

impl SetItemCustomDomain {
    fn change(&self) -> ManageDomain {
        ManageDomain {
            action: if self.clear { DomainAction::Clear } else { DomainAction::Set },
            lease_uuid: Some(self.lease_uuid.clone()),
            fqdn: self.custom_domain.clone(),
            service_name: self.service_name.clone(),
        }
    }
}

impl UpstreamTool for SetItemCustomDomain {
    const DECLARATION: &Declaration = &Declaration {
        name: "set_item_custom_domain",
        description: "The same as manage_domain_orchestrated, with the transaction in its result. The user is asked first.",
        ..*ManageDomain::DECLARATION
    };
    const RENAMES: &[(&str, &str)] = &[("app", "lease_uuid"), ("service", "service_name"), ("fqdn", "custom_domain")];

    type Output = ItemDomain;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        if self.clear == self.custom_domain.is_some() {
            return Err(Failure::bad_input("give either `custom_domain` or `clear: true`"));
        }
        Ok(self.change().run(context).await?.map(|ManagedDomain { state, dns, .. }| ItemDomain {
            lease_uuid: state.lease_uuid,
            service_name: records::text(self.service_name.as_deref().unwrap_or_default()),
            custom_domain: state.final_custom_domain.map(|domain| domain.to_string()).unwrap_or_default(),
            transaction: state.receipt.map(Into::into),
            dns,
        }))
    }

    fn headline(&self) -> String {
        self.change().headline()
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct LookUpCustomDomain {
    /// The domain, such as app.example.com.
    fqdn: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct DomainLookup {
    action: &'static str,
    fqdn: String,
    lease: Option<DomainHolder>,
}

impl UpstreamTool for LookUpCustomDomain {
    const DECLARATION: &Declaration =
        &Declaration { name: "lookup_custom_domain_orchestrated", ..*LookUpDomain::DECLARATION };
    const SERVES: &[Served] = &[Served::of::<LookUpDomain>()];

    type Output = DomainLookup;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        look_up(&self.fqdn, context).await.map(Reply::bare)
    }
}

async fn look_up(fqdn: &str, context: &Context<'_>) -> Result<DomainLookup, Failure> {
    match perform_with::<LookUpDomain>(json!({"fqdn": fqdn.trim()}), context).await?.result {
        DomainResult::Lookup { fqdn, lease, .. } => Ok(DomainLookup { action: "lookup", fqdn, lease }),
        _ => Err(Error::new(ErrorKind::QueryFailed, "the domain's holder is unknown").into()),
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct LeaseByCustomDomain {
    /// The domain, such as app.example.com.
    custom_domain: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct LeaseOfDomain {
    lease: Record,
    service_name: String,
}

impl UpstreamTool for LeaseByCustomDomain {
    const DECLARATION: &Declaration = &Declaration {
        name: "lease_by_custom_domain",
        title: "Show the lease of a domain",
        description: "Gives the whole lease (a deployed app) that holds a custom domain, and the service that the \
            domain leads to. It fails if the domain is free.",
        ..READING
    };

    type Output = LeaseOfDomain;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let domain = self.custom_domain.trim().to_ascii_lowercase();
        let Some(holder) = look_up(&domain, context).await?.lease else {
            let free = Failure::from(Error::new(ErrorKind::Missing, "no lease holds that domain"));
            return Err(free.with_code("NOT_FOUND").detail("customDomain", records::text(&domain)));
        };
        let lease = context.purser.inspect().await?.lease(holder.lease_uuid).await?;
        let item = lease.items.iter().find(|item| item.custom_domain.as_ref() == Some(&domain));
        let service_name = item.and_then(|item| item.service_name.as_deref()).map(clean).unwrap_or_default();
        Ok(Reply::bare(LeaseOfDomain { lease: records::lease(&lease), service_name }))
    }
}
