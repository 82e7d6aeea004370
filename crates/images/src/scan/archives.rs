//! Reading the files in an archive, from its first byte to its last, with no seeking.

use std::io::{self, BufRead, Read};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder};
use memchr::memmem;

const MAX_NAME_BYTES: u64 = 64 << 10;
/// A file of these kinds may begin with a script that runs it.
const ZIP_ENDINGS: [&str; 5] = [".zip", ".jar", ".war", ".pyz", ".pex"];

/// Takes a member's name and content. The one member of a gzip file has no name.
pub(super) type Visit<'a> = &'a mut dyn FnMut(Option<&str>, &mut dyn Read);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Archive {
    Gzip,
    Tar,
    Zip,
}

impl Archive {
    /// What a file is, going by its name and its first bytes.
    pub(super) fn recognise(path: &str, start: &[u8]) -> Option<Self> {
        if start.starts_with(&[0x1f, 0x8b]) {
            Some(Self::Gzip)
        } else if start.starts_with(b"PK\x03\x04") {
            Some(Self::Zip)
        } else if start.get(257..262) == Some(b"ustar") {
            Some(Self::Tar)
        } else {
            ZIP_ENDINGS.iter().any(|ending| path.ends_with(ending)).then_some(Self::Zip)
        }
    }

    /// An error means that the archive is damaged from there on.
    pub(super) fn for_each_member(self, content: &mut dyn BufRead, visit: Visit<'_>) -> io::Result<()> {
        match self {
            Self::Gzip => visit(None, &mut MultiGzDecoder::new(content)),
            Self::Tar => tar_members(content, visit)?,
            Self::Zip => zip_members(content, visit)?,
        }
        Ok(())
    }
}

/// The entries are read raw, because the `tar` crate would hold a long name in memory whatever its length.
fn tar_members(content: &mut dyn BufRead, visit: Visit<'_>) -> io::Result<()> {
    let mut long_name = None;
    for entry in tar::Archive::new(content).entries()?.raw(true) {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        if kind.is_gnu_longname() || kind.is_pax_local_extensions() {
            let mut bytes = Vec::new();
            entry.take(MAX_NAME_BYTES).read_to_end(&mut bytes)?;
            let path = tar::PaxExtensions::new(&bytes).flatten().find(|record| record.key_bytes() == b"path");
            long_name = if kind.is_gnu_longname() { Some(bytes) } else { path.map(|path| path.value_bytes().to_vec()) };
        } else {
            let name = long_name.take().unwrap_or_else(|| entry.path_bytes().into_owned());
            visit(Some(String::from_utf8_lossy(&name).trim_end_matches('\0')), &mut entry);
        }
    }
    Ok(())
}

/// A zip file's directory is at its end, so this goes by the header before each member. Those of a jar give no
/// sizes, which the `zip` crate's streaming reader needs.
fn zip_members(content: &mut dyn BufRead, visit: Visit<'_>) -> io::Result<()> {
    const STORED: u16 = 0;
    const DEFLATED: u16 = 8;
    while skip_past(content, b"PK\x03\x04")? {
        let mut header = [0; 26];
        content.read_exact(&mut header)?;
        let number = |at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
        let size = u32::from(number(14)) | u32::from(number(16)) << 16;
        let mut name = vec![0; number(22).into()];
        content.read_exact(&mut name)?;
        io::copy(&mut content.take(number(24).into()), &mut io::sink())?;
        let name = String::from_utf8_lossy(&name);
        match number(4) {
            DEFLATED => visit(Some(&name), &mut DeflateDecoder::new(&mut *content)),
            STORED if size > 0 && size < u32::MAX => visit(Some(&name), &mut content.take(size.into())),
            STORED if number(2) & 8 != 0 => {
                // Its size follows it. What is at hand is enough to tell its kind, and the rest is searched as it lies.
                let at_hand = content.fill_buf()?;
                let length = memmem::find(at_hand, b"PK\x07\x08").unwrap_or(at_hand.len());
                visit(Some(&name), &mut content.take(length as u64));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Says whether the signature was found. Its first byte occurs in it only once.
fn skip_past(content: &mut dyn BufRead, signature: &[u8]) -> io::Result<bool> {
    while content.skip_until(signature[0])? > 0 {
        let mut matched = 1;
        while matched < signature.len() && content.fill_buf()?.first() == Some(&signature[matched]) {
            content.consume(1);
            matched += 1;
        }
        if matched == signature.len() {
            return Ok(true);
        }
    }
    Ok(false)
}
