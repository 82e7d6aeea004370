//! `purser wallet`.

use std::path::Path;

use purser_core::Purser;
use purser_native::{Keyfile, KeyfileError, generate_mnemonic};
use purser_protocol::{Address, KeySigner, Mnemonic, Signer, SignerError, text::clean};
use purser_sandbox::CHAIN_ID_PREFIX;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::{
    failure::Failure,
    input,
    invocation::Invocation,
    output,
    terminal::{Terminal, ask},
    variables,
    wiring::{self, ChosenAccount, Config, PASSWORD_VARIABLE, Records},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make an encrypted wallet with a new recovery phrase
    New,
    /// Make an encrypted wallet from a recovery phrase, typed at a prompt or piped in
    Import,
    /// Print the address of your wallet, or of the one that a chosen network uses
    Address,
    /// Send tokens to an address. This cannot be undone
    Send {
        /// The recipient
        address: String,
        /// Whole tokens, such as 2.5PWR, or millionths with a denom, such as 2500000upwr
        // A shell splits `5 PWR` into two words.
        #[arg(required = true, num_args = 1..=2)]
        amount: Vec<String>,
    },
    /// Show the recovery phrase, on a terminal only
    Export,
    /// Ask the network's faucet for test tokens
    Faucet,
}

pub(super) async fn run(command: Command, invocation: &Invocation) -> Result<(), Failure> {
    match command {
        Command::New => {
            let mnemonic = create(invocation, || generate_mnemonic().map_err(refused))?;
            show_phrase(&mnemonic);
            Ok(())
        }
        Command::Import => create(invocation, read_phrase).map(drop),
        Command::Address => {
            let address = address(invocation).await?;
            invocation.print(&json!({"address": address}), || address.to_string())
        }
        Command::Send { address, amount } => send(&address, &amount.join(" "), invocation).await,
        Command::Export => export(invocation),
        Command::Faucet => faucet(invocation).await,
    }
}

/// An address is asked for in order to send it tokens. The sandbox's is valid on mainnet too, and its key is stored in
/// clear. So although the sandbox is the default network, a user who has a wallet gets that one's address by default.
async fn address(invocation: &Invocation) -> Result<Address, Failure> {
    let config = Config::read(&invocation.home)?;
    let account = ChosenAccount::read(&invocation.globals)?;
    if account.is_none()
        && !wiring::is_network_chosen(invocation.globals.network, &config)?
        && let Some(wallet) = wiring::own_wallet(&config)?
    {
        let address = match wallet.account_while_locked() {
            Some(account) => account.address,
            None => wallet.account().await.map_err(refused)?.address,
        };
        output::say("This is your wallet for testnet and mainnet. `--network sandbox` shows the sandbox's.");
        return Ok(address);
    }
    let purser = invocation.connect(Records::Unused)?;
    let terminal = Terminal::new(&purser, &invocation.globals);
    let address = terminal.explained(purser.address().await).await?;
    match account {
        Some(account) => {
            output::warn(format!("this is the account {}, which has no use for tokens: send it none", account.name()))
        }
        None => warn_of_play_address(&purser),
    }
    Ok(address)
}

/// Whoever has chosen an account does not expect a command to reach the wallet's tokens or its phrase.
fn refuse_account(work: &str, invocation: &Invocation) -> Result<(), Failure> {
    let Some(account) = ChosenAccount::read(&invocation.globals)? else { return Ok(()) };
    Err(Failure::bad_input(format!("the account {} has no {work}", account.name()))
        .hint("to act as the wallet, leave out --account, and unset PURSER_ACCOUNT and PURSER_ACCOUNT_KEY"))
}

/// It is no operation, so that no model and no page can ask for it.
async fn send(address: &str, amount: &str, invocation: &Invocation) -> Result<(), Failure> {
    refuse_account("tokens to send", invocation)?;
    // The text is not repeated, since a phrase or a key may have been pasted by mistake.
    let to: Address = address.trim().parse().map_err(|_| {
        Failure::bad_input("the recipient is not an address: a character is wrong or missing")
            .hint("copy the address again, and give it before the amount")
    })?;
    let purser = invocation.connect(Records::Kept)?;
    let denoms = &purser.network().denoms;
    let amount = denoms.parse(amount)?;
    let terminal = Terminal::new(&purser, &invocation.globals).sending(&to, &amount);
    let context = terminal.context();
    let receipt = terminal.finish(purser.send_tokens(&to, &amount, &context.hooks(), &context.options)).await?;
    let mut document = json!(receipt);
    document["to"] = json!(to);
    document["amount"] = json!(amount);
    let hash = receipt.transaction_hash;
    invocation.print(&document, || format!("Sent {} to {to}, in transaction {hash}.", denoms.format(&amount)))
}

fn export(invocation: &Invocation) -> Result<(), Failure> {
    refuse_account("recovery phrase", invocation)?;
    if !ask::has_terminal() || invocation.globals.json {
        return Err(Failure::bad_input("the recovery phrase is shown only on a terminal, and never as JSON")
            .hint("run this in a terminal, with nothing redirected"));
    }
    let path = wiring::key_file(&Config::read(&invocation.home)?)?;
    let keyfile = Keyfile::read(&path).map_err(|error| refused(error.into()))?;
    let password = variables::secret(PASSWORD_VARIABLE)?;
    let prefix = wiring::address_prefix()?;
    let opened = wiring::with_password(&keyfile, &path, password.as_ref(), |password| keyfile.open(password, &prefix));
    let (mnemonic, derivation_path) = opened.map_err(refused)?;
    show_phrase(&mnemonic);
    if derivation_path != KeySigner::HD_PATH {
        output::warn(format!("this wallet's key is at the path {}, so note that too", clean(&derivation_path)));
    }
    Ok(())
}

fn warn_of_play_address(purser: &Purser) {
    if purser.network().chain_id.starts_with(CHAIN_ID_PREFIX) {
        output::warn(
            "this is the wallet for the sandbox: never send it real tokens. For your own, add `--network testnet` or \
             `--network mainnet`.",
        );
    }
}

fn create(invocation: &Invocation, mnemonic: impl FnOnce() -> Result<Mnemonic, Failure>) -> Result<Mnemonic, Failure> {
    let path = wiring::key_file(&Config::read(&invocation.home)?)?;
    if path.exists() {
        return Err(Failure::bad_input(format!("{} exists, and was left as it is", output::path(&path)))
            .hint("set MANIFEST_KEY_FILE to keep another wallet elsewhere"));
    }
    let purpose = match wiring::points_at_sandbox()? {
        true => ", for the sandbox that this shell points at. Do not send it real tokens.",
        false => {
            ", for testnet and mainnet. The sandbox has its own wallet.\n\
                  `purser wallet faucet --network testnet` gets test tokens for this one."
        }
    };
    let mnemonic = mnemonic()?;
    let address = Keyfile::create(&path, &mnemonic, &new_password()?, &wiring::address_prefix()?).map_err(|error| {
        if matches!(error, KeyfileError::ShortPassword) {
            Failure::bad_input(error.to_string()).hint(format!("set a longer {PASSWORD_VARIABLE}"))
        } else {
            refused(error.into())
        }
    })?;
    if let (Ok(keyfile), Ok(signer)) = (Keyfile::read(&path), KeySigner::from_mnemonic(&mnemonic, address.prefix())) {
        // Without this, the first command that needs the address asks for the password.
        drop(keyfile.remember(&signer));
    }
    output::say(format!("Saved in {}{purpose}", output::path(&path)));
    // The wallet exists now, so nothing may keep its phrase from being shown.
    let document = json!({"address": address, "keyFile": path.to_string_lossy()});
    invocation.print(&document, || address.to_string()).unwrap_or_else(|failure| failure.print());
    Ok(mnemonic)
}

fn read_phrase() -> Result<Mnemonic, Failure> {
    const MAX_BYTES: usize = 4096;
    let phrase = match ask::has_terminal() {
        true => typed("Recovery phrase (not shown): ")?,
        false => String::from_utf8(input::read(Path::new("-"), MAX_BYTES)?)
            .map_err(|_| Failure::bad_input("the recovery phrase is not UTF-8 text").hint("save it again as UTF-8"))?
            .into(),
    };
    Mnemonic::parse(&phrase).map_err(refused)
}

fn new_password() -> Result<SecretString, Failure> {
    if let Some(password) = variables::secret(PASSWORD_VARIABLE)? {
        return Ok(password);
    }
    if !ask::has_terminal() {
        return Err(Failure::bad_input("a wallet needs a password, and there is no terminal to ask on")
            .hint(format!("set {PASSWORD_VARIABLE}")));
    }
    for _ in 0..3 {
        let password = typed(&format!("New password ({} characters or more): ", Keyfile::MIN_PASSWORD_CHARS))?;
        if password.expose_secret().chars().count() < Keyfile::MIN_PASSWORD_CHARS {
            output::say("That is too short.");
        } else if typed("The same again: ")?.expose_secret() == password.expose_secret() {
            return Ok(password);
        } else {
            output::say("The two differ.");
        }
    }
    Err(Failure::bad_input("no password was set, so no wallet was made"))
}

fn typed(question: &str) -> Result<SecretString, Failure> {
    ask::secret(question).map_err(|error| Failure::bad_input(format!("nothing was read: {error}")))
}

/// Without a terminal, standard error is somebody's log.
fn show_phrase(mnemonic: &Mnemonic) {
    if ask::has_terminal() {
        output::say(
            "\nWrite down this recovery phrase and keep it secret. Whoever has it has the wallet and its accounts.\n",
        );
        output::say(format!("{}\n", mnemonic.phrase().expose_secret()));
    } else {
        output::warn("the recovery phrase is shown only on a terminal; back up the file and its password");
    }
}

fn refused(error: SignerError) -> Failure {
    purser_core::Error::from(error).into()
}

async fn faucet(invocation: &Invocation) -> Result<(), Failure> {
    refuse_account("use for tokens", invocation)?;
    let purser = invocation.connect(Records::Unused)?;
    let terminal = Terminal::new(&purser, &invocation.globals);
    warn_of_play_address(&purser);
    let gift = terminal.explained(purser.request_faucet().await).await?;
    if gift.received.is_empty() {
        let message = gift.problems.iter().fold("the faucet gave nothing".to_owned(), |text, line| text + "\n" + line);
        return Err(Failure::failed("QUERY_FAILED", message).hint("try again later"));
    }
    gift.problems.iter().for_each(output::warn);
    invocation.print(&gift, || format!("received {}", purser.network().denoms.format_all(&gift.received)))
}
