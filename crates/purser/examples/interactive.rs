//! A host that puts every question to a person.
//!
//! `cargo run -p purser --example interactive` deploys on a sandbox in memory. With `-- --fail-upload` the
//! provider refuses the manifest for a while, and you choose what becomes of the lease.

use std::{env, io, process::ExitCode, sync::Arc};

use purser::{
    DenomMap, DeployHooks, Error, MemoryJournal, Network, Options, PartialFailure, Plan, Progress, Prompt, Purser,
    Recovery, RecoveryOption, Verdict, async_trait,
    native::SystemClock,
    protocol::{KeySigner, SkuUuid, chain::Sku},
    spec::AppSpec,
};
use purser_sandbox::{Fault, Sandbox};

struct Terminal;

#[async_trait]
impl DeployHooks for Terminal {
    async fn on_resolve_sku(&self, candidates: &[Sku]) -> Result<Option<SkuUuid>, Error> {
        let describe = |sku: &Sku| format!("provider {}: {}", sku.provider_uuid, DenomMap::manifest().price_of(sku));
        Ok(choose("Several providers offer this size.", candidates, describe).await.map(|sku| sku.sku_uuid))
    }

    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        let answer = ask(&format!("{}\n\nType y to go on, or NAME=value to set a variable.", plan.text)).await;
        Ok(match answer.split_once('=') {
            Some((name, value)) => Verdict::EditEnv { service: None, env: [(name.into(), value.into())].into() },
            None if answer == "y" => Verdict::Confirm,
            None => Verdict::Cancel,
        })
    }

    async fn on_confirm(&self, recap: &Prompt) -> Result<bool, Error> {
        Ok(ask(&format!("{}\n\nType y to pay.", recap.text)).await == "y")
    }

    async fn on_failure(
        &self,
        failure: &PartialFailure,
        options: &[RecoveryOption],
    ) -> Result<Option<Recovery>, Error> {
        let describe = |option: &RecoveryOption| format!("{}. {}", option.label, option.description);
        Ok(choose(&failure.reason, options, describe).await.map(|option| option.id))
    }

    fn on_progress(&self, event: &Progress) {
        match event {
            Progress::LeaseCreated { lease_uuid, .. } => println!("Lease {lease_uuid} is paid for."),
            Progress::PollingForReadiness { elapsed_ms, .. } => println!("Starting, {} s so far.", elapsed_ms / 1000),
            Progress::Notice { message, .. } => println!("{message}"),
            _ => {}
        }
    }
}

/// The line that is typed. At the end of the input it is empty, which no question takes for a yes.
async fn ask(question: &str) -> String {
    println!("\n{question}");
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()?.ok()).await;
    line.ok().flatten().unwrap_or_default().trim().to_owned()
}

async fn choose<'a, T>(question: &str, choices: &'a [T], describe: impl Fn(&T) -> String) -> Option<&'a T> {
    let lines: Vec<_> = choices.iter().zip(1..).map(|(choice, n)| format!("  {n}  {}", describe(choice))).collect();
    let number: usize = ask(&format!("{question}\n{}\nType a number.", lines.join("\n"))).await.parse().ok()?;
    choices.get(number.checked_sub(1)?)
}

async fn deploy() -> Result<Vec<String>, Error> {
    let clock = Arc::new(SystemClock);
    let sandbox = Sandbox::in_memory(clock.clone(), Default::default());
    if env::args().any(|argument| argument == "--fail-upload") {
        sandbox.inject(Fault::UploadUnavailable.times(5));
    }
    let mut network = Network::new(sandbox.chain_id(), sandbox.rpc_url());
    network.denoms = DenomMap::manifest();
    let purser = Purser::new(network, Arc::new(sandbox.clone()), clock, Arc::new(MemoryJournal::default()))
        .with_signer(Arc::new(KeySigner::from_mnemonic(&sandbox.mnemonic(), "manifest")?))
        .with_fred_compatibility(sandbox.fred_compatibility());

    let spec = AppSpec::single("nginxinc/nginx-unprivileged:1.27", 8080, "docker-medium")?;
    Ok(purser.deploy_app(spec, &Terminal, &Options::default()).await?.urls)
}

#[tokio::main]
async fn main() -> ExitCode {
    println!("This is the sandbox: the money is play money, and no container really runs.");
    match deploy().await {
        Ok(urls) => {
            println!("The app runs at {}", urls.join(", "));
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{}: {error}", error.code());
            error.next_step().iter().for_each(|hint| eprintln!("hint: {hint}"));
            ExitCode::FAILURE
        }
    }
}
