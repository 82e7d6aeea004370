//! `purser devices`.

use purser_operations::text::Screen;
use purser_protocol::text::clean;
use purser_relay::{
    DeviceId,
    adapter::devices::{self, Listed, Unreadable},
};
use serde_json::json;

use super::adapter_folder;
use crate::{failure::Failure, home::Home, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Cut a device off now, and refuse it from then on
    Revoke {
        /// Its id, as `purser devices` lists it
        id: DeviceId,
    },
}

pub(super) fn run(arguments: Arguments, home: &Home, json: bool) -> Result<(), Failure> {
    let folder = adapter_folder(home);
    if let Some(Command::Revoke { id }) = arguments.command {
        if !devices::revoke(&folder, &id)? {
            return Err(Failure::bad_input(format!("no device {id} is paired")).hint("`purser devices` lists them"));
        }
        return if json { output::json(&json!({"revoked": id})) } else { output::data(format!("revoked {id}")) };
    }
    let (devices, unreadable) = devices::list(&folder)?;
    for Unreadable { id, error, .. } in unreadable {
        let remedy = id.map(|id| format!(". `purser devices revoke {id}` deletes it")).unwrap_or_default();
        output::warn(format!("a device is left out: {error}{remedy}"));
    }
    if json {
        return output::json(&json!({"devices": devices}));
    }
    let mut screen = Screen::default();
    if devices.is_empty() {
        screen.say("No device is paired with this machine.");
        screen.hint("run `purser serve --relay URL` to get a link");
    } else {
        screen.log(["ID", "SCOPE", "PAIRED", "LAST SEEN", "NAME"], devices.iter().map(row).collect());
    }
    output::unless_closed(output::show(&screen))
}

fn row(Listed { id, name, scope, paired_at, last_seen, connected, .. }: &Listed) -> [String; 5] {
    let last_seen = if *connected { "now".to_owned() } else { last_seen.strftime("%F %R UTC").to_string() };
    [id.to_string(), scope.to_string(), paired_at.strftime("%F").to_string(), last_seen, clean(name)]
}
