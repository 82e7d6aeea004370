//! The link that pairs a device.

use std::str::FromStr;

use qrcodegen::{QrCode, QrCodeEcc};

use crate::{ConsoleUrl, MachineId, PublicKey, RelayUrl, Secret, wire::VERSION};

/// All that a device needs to reach a machine for the first time.
#[derive(Clone)]
pub struct PairLink {
    pub(crate) console: Option<ConsoleUrl>,
    pub(crate) relay: RelayUrl,
    pub(crate) machine: MachineId,
    pub(crate) machine_key: PublicKey,
    pub(crate) secret: Secret,
}

impl PairLink {
    /// The link. Its secret is in the fragment, which a browser sends to no server, and it needs no quotes in a shell.
    pub fn expose(&self) -> String {
        let page = self.console.as_ref().map_or("purser:", ConsoleUrl::as_str);
        let key = String::from(self.machine_key);
        let secret = String::from(self.secret.clone());
        format!("{page}#pair={VERSION}.{}.{key}.{secret}.{}", self.machine, self.relay)
    }

    /// The rows of its QR code, with `true` for dark and no margin. There is none unless it opens a console.
    pub fn qr_code(&self) -> Option<Vec<Vec<bool>>> {
        self.console.as_ref()?;
        let code = QrCode::encode_text(&self.expose(), QrCodeEcc::Low).ok()?;
        Some((0..code.size()).map(|y| (0..code.size()).map(|x| code.get_module(x, y)).collect()).collect())
    }
}

impl FromStr for PairLink {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const DAMAGED: &str = "this pairing link is cut short or damaged";
        let (_, fragment) = text.split_once("#pair=").ok_or("this is not a pairing link: it has no `#pair=`")?;
        // A link that a terminal wrapped is pasted with line breaks in it.
        let fragment: String = fragment.split_whitespace().collect();
        let (version, rest) = fragment.split_once('.').ok_or(DAMAGED)?;
        if version.parse::<u32>().map_err(|_| DAMAGED)? != VERSION {
            return Err("this pairing link needs a newer version of this program");
        }
        let [machine, machine_key, secret, relay] = rest.splitn(4, '.').collect::<Vec<_>>()[..] else {
            return Err(DAMAGED);
        };
        Ok(Self {
            console: None,
            relay: relay.parse().map_err(|_| DAMAGED)?,
            machine: machine.parse().map_err(|_| DAMAGED)?,
            machine_key: machine_key.parse().map_err(|_| DAMAGED)?,
            secret: secret.parse().map_err(|_| DAMAGED)?,
        })
    }
}
