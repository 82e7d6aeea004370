//! Apps by name, credit, and interrupted work.

use purser_core::{Action, AppStatus, Error, ErrorKind, Options, Purser, spec::AppName};
use serde_json::json;

use super::{TENANT, UP_RESULT, views};
use crate::{
    Output, Tool,
    arguments::{Kind, invalid, optional, required},
    hooks::Deploying,
    source::{self, Source},
    tool::Effect,
    toolbox::Context,
};

pub(super) const TOOLS: &[Tool] = &[
    Tool {
        name: "up",
        title: "Deploy or update an app",
        description: "Makes a named container app run on the Manifest Network, a hosting service paid in tokens, and \
            returns its public URLs. The app is a Docker Compose file or a spec, whose images must be public: nothing \
            is built or uploaded. The first call rents a machine (a lease), which is billed until it is closed. \
            Later calls with the same name apply changes, or do nothing if there are none. The user is shown the price \
            and any risk, and asked first. If the call is cut short, call again: nothing is paid for twice.",
        effect: Effect::Changes { is_destructive: true, is_idempotent: true },
        parameters: source::PARAMETERS,
        results: UP_RESULT,
        run: |context| Box::pin(up(context)),
    },
    Tool {
        name: "plan",
        title: "Price an app",
        description: "Shows what `up` would do with the same arguments: the price, the fees, how long the credit \
            would last, warnings and risks. It spends nothing and asks nothing. `text` is the plan for a person.",
        effect: Effect::Reads,
        parameters: source::PARAMETERS,
        results: &[
            ("text", "string"),
            ("summary", "object"),
            ("readiness", "object"),
            ("fees", "object"),
            ("leaseItems", "array"),
            ("cost", "object"),
            ("funding", "array"),
            ("warnings", "array"),
            ("risks", "array"),
        ],
        run: |context| Box::pin(plan(context)),
    },
    Tool {
        name: "list_apps",
        title: "List the apps",
        description: "Lists the user's deployed apps, each with its name, the UUID of its lease (the rental that runs \
            it), whether it runs, its URLs, its size and what an hour of it costs.",
        effect: Effect::Reads,
        parameters: &[optional("all", Kind::Flag, "Whether to include the apps that have ended.")],
        results: &[("apps", "array")],
        run: |context| Box::pin(list(context)),
    },
    Tool {
        name: "fund_credit",
        title: "Buy hosting credit",
        description: "Moves tokens from the user's wallet into the prepaid credit that running apps are billed from. \
            Credit cannot be refunded, and the user is asked first. When it runs out, apps are closed and their \
            data is destroyed: see credit_balance. Each call that succeeds buys again.",
        effect: Effect::Changes { is_destructive: false, is_idempotent: false },
        parameters: &[
            required("amount", Kind::Text, "Whole tokens, such as 2.5PWR, or millionths with a denom: 2500000upwr."),
            TENANT,
            optional("gas_multiplier", Kind::Number, "Not used: the server's COSMOS_GAS_MULTIPLIER applies."),
        ],
        results: &[
            ("transactionHash", "string"),
            ("code", "integer"),
            ("height", "string"),
            ("sender", "string"),
            ("tenant", "string"),
            ("amount", "string"),
        ],
        run: |context| Box::pin(fund(context)),
    },
    Tool {
        name: "resume",
        title: "Finish interrupted work",
        description: "Finishes every deploy, update, close or purchase that the user approved and that was then cut \
            short. It asks first, and pays for nothing twice. An entry with no `outcome` is still unfinished, and its \
            `error` says why.",
        effect: Effect::Changes { is_destructive: true, is_idempotent: true },
        parameters: &[],
        results: &[("operations", "array")],
        run: |context| Box::pin(resume(context)),
    },
];

fn deploy_options(context: &Context<'_>, purser: &Purser) -> Result<Options, Error> {
    let amount = context.arguments.text("fund").map(|text| purser.network().denoms.parse(text)).transpose()?;
    let options = amount.into_iter().fold(context.options.clone(), Options::fund);
    Ok(if context.arguments.flag("pull") == Some(true) { options.pull() } else { options })
}

async fn up(context: &Context<'_>) -> Result<Output, Error> {
    let (Source { name, spec }, purser) = (Source::read(context).await?, context.purser()?);
    let host = Deploying::new(context.host, Source::for_the_approver(&spec));
    let up = match purser.up(name.clone(), spec.clone(), &host, &deploy_options(context, &purser)?).await {
        // The app runs as asked, and a recovery's error does not carry the whole result.
        Err(error) if error.is_complete() && !host.is_edited() => {
            let mut up = purser.up(name, spec, &host, &context.options).await.map_err(|_| error)?;
            up.action = Action::Created;
            up
        }
        outcome => outcome?,
    };
    Ok(views::deployed(json!(up), up.name.as_str(), &up.result, &purser).await)
}

async fn plan(context: &Context<'_>) -> Result<Output, Error> {
    let (Source { name, spec }, purser) = (Source::read(context).await?, context.purser()?);
    let plan = purser.plan(Some(name), spec, context.host, &deploy_options(context, &purser)?).await?;
    Ok(Output::new(&plan, &plan.text))
}

async fn list(context: &Context<'_>) -> Result<Output, Error> {
    let purser = context.purser()?;
    let apps = purser.reader(&context.hooks()).statuses(context.arguments.flag("all") == Some(true)).await?;
    let lines = apps.iter().map(|AppStatus { app, status, urls, ports, warnings, .. }| {
        let name = app.name.as_ref().map_or("(no name)", AppName::as_str);
        let price = purser.network().denoms.format_all(&app.per_hour);
        let address = urls.first().or(ports.first().map(|port| &port.address));
        let address = address.map(|address| format!(", at {address}")).unwrap_or_default();
        format!("{name}: {status}{address} (lease {}, {price} an hour){}", app.lease_uuid, views::warnings(warnings))
    });
    Ok(Output::new(json!({"apps": apps}), views::list(lines, "There are no apps.")))
}

async fn fund(context: &Context<'_>) -> Result<Output, Error> {
    let purser = context.purser()?;
    let denoms = &purser.network().denoms;
    let (amount, wallet) = (denoms.parse(context.arguments.needed("amount")?)?, purser.address().await?);
    if context.tenant().await? != wallet {
        return Err(invalid("purser buys credit only for its own wallet").hint("leave `tenant` out"));
    }
    let bought = purser.fund_credit(amount, &context.hooks(), &context.options).await?;
    let content = json!({
        "transactionHash": bought.receipt.transaction_hash,
        "code": 0,
        "height": bought.receipt.height.to_string(),
        "sender": wallet,
        "tenant": wallet,
        "amount": format!("{}{}", bought.amount.amount, bought.amount.denom.as_str()),
    });
    Ok(Output::new(content, format!("Bought {} of credit.", denoms.format(&bought.amount))))
}

async fn resume(context: &Context<'_>) -> Result<Output, Error> {
    let purser = context.purser()?;
    let mut approved = None;
    // More may have been interrupted while the question waited.
    let resumed = loop {
        match purser.resume_prompt().await? {
            None => break Vec::new(),
            prompt if prompt == approved => break purser.resume(context.host, &context.options).await?,
            Some(prompt) if context.unless_cancelled(context.host.on_confirm(&prompt)).await?? => {
                approved = Some(prompt)
            }
            Some(_) => return Err(Error::new(ErrorKind::Declined, "declined; the interrupted work stays as it is")),
        }
    };
    let lines = resumed.iter().map(|operation| match (&operation.error, &operation.result) {
        (Some(error), _) => format!("{}: {error}", operation.description),
        (None, Some(result)) => format!("{}: {}", operation.description, views::running("It", result)),
        (None, None) => format!("{}: {}", operation.description, json!(operation.outcome).as_str().unwrap_or("open")),
    });
    Ok(Output::new(json!({"operations": resumed}), views::list(lines, "There is nothing to resume.")))
}
