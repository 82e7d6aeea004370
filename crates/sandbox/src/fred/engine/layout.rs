//! What Fred reads from an image's files: who runs it, and which folders it may write to.

use std::{
    collections::BTreeMap,
    io::{self, Read},
};

use purser_protocol::manifest::clean_path;
use serde::{Deserialize, Serialize};

/// Fred looks directly under these for folders that the image gave to its user.
const PARENTS: [&str; 8] = ["/var/lib", "/var/log", "/var/run", "/var/cache", "/data", "/home", "/opt", "/srv"];
const MAX_WRITABLE: usize = 4;
const MAX_TABLE_BYTES: u64 = 1 << 20;

/// A user's and a group's id.
pub(super) type Owner = (u64, u64);
pub(super) const ROOT: Owner = (0, 0);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Layout {
    users: BTreeMap<String, Owner>,
    groups: BTreeMap<String, u64>,
    /// The `VOLUME`s and the children of [`PARENTS`] that are not root's.
    folders: BTreeMap<String, Owner>,
}

impl Layout {
    /// Reads a tar archive of the whole image.
    pub(super) fn read(archive: impl Read, volumes: &[String]) -> io::Result<Self> {
        let mut layout = Self::default();
        for entry in tar::Archive::new(archive).entries()? {
            let entry = entry?;
            let (path, header) = (clean_path(&String::from_utf8_lossy(&entry.path_bytes())), entry.header());
            if header.entry_type().is_dir() {
                let owner = (header.uid()?, header.gid()?);
                if owner.0 != 0 && (volumes.contains(&path) || parent_rank(&path).is_some()) {
                    layout.folders.insert(path, owner);
                }
            } else if path == "/etc/passwd" {
                let users = table(entry)?.into_iter();
                layout.users = users.filter_map(|(name, uid, gid)| Some((name, (uid, gid?)))).collect();
            } else if path == "/etc/group" {
                layout.groups = table(entry)?.into_iter().map(|(name, gid, _)| (name, gid)).collect();
            }
        }
        Ok(layout)
    }

    /// Who runs the image: the user that is named, else the one who owns all its `VOLUME`s, else root.
    pub(super) fn owner(&self, named: Option<&str>, volumes: &[String]) -> Result<Owner, String> {
        let Some(named) = named else {
            let mut owners = volumes.iter().map(|path| self.folders.get(path).copied().unwrap_or(ROOT));
            let first = owners.next().filter(|(_, gid)| *gid != 0);
            return Ok(first.filter(|first| owners.all(|owner| owner == *first)).unwrap_or(ROOT));
        };
        let (user, group) = named.split_once(':').map_or((named, None), |(user, group)| (user, Some(group)));
        let ids = user.parse().ok().map(|uid| (uid, uid)).or_else(|| self.users.get(user).copied());
        let (uid, own_gid) = ids.ok_or_else(|| format!("the image's /etc/passwd has no user {user:?}"))?;
        let Some(group) = group else { return Ok((uid, own_gid)) };
        let gid = group.parse().ok().or_else(|| self.groups.get(group).copied());
        Ok((uid, gid.ok_or_else(|| format!("the image's /etc/group has no group {group:?}"))?))
    }

    /// The folders that are writable without being kept. For root, they are those of any other user.
    pub(super) fn writable(&self, (uid, _): Owner, volumes: &[String]) -> Vec<String> {
        let owned = self.folders.iter().filter(|(_, (owner, _))| uid == 0 || *owner == uid);
        let mut ranked: Vec<_> = owned.filter_map(|(path, _)| Some((parent_rank(path)?, path))).collect();
        ranked.sort();
        let is_kept = |path: &str| volumes.iter().any(|volume| format!("{path}/").starts_with(&format!("{volume}/")));
        ranked.into_iter().take(MAX_WRITABLE).map(|(_, path)| path.clone()).filter(|path| !is_kept(path)).collect()
    }
}

fn parent_rank(path: &str) -> Option<usize> {
    let (parent, _) = path.rsplit_once('/')?;
    PARENTS.iter().position(|candidate| *candidate == parent)
}

/// The name and the numbers on each line of `/etc/passwd` or `/etc/group`.
fn table(file: impl Read) -> io::Result<Vec<(String, u64, Option<u64>)>> {
    let mut bytes = Vec::new();
    file.take(MAX_TABLE_BYTES).read_to_end(&mut bytes)?;
    let row = |line: &str| {
        let fields: Vec<_> = line.split(':').collect();
        let number = |index: usize| fields.get(index)?.parse().ok();
        Some((fields[0].to_owned(), number(2)?, number(3)))
    };
    Ok(String::from_utf8_lossy(&bytes).lines().filter_map(row).collect())
}

/// A tar archive of empty folders.
pub(super) fn folders<'p>(folders: impl IntoIterator<Item = (&'p str, Owner)>) -> io::Result<tar::Builder<Vec<u8>>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, (uid, gid)) in folders {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Directory);
        header.set_mode(0o700);
        header.set_size(0);
        header.set_uid(uid);
        header.set_gid(gid);
        archive.append_data(&mut header, path, io::empty())?;
    }
    Ok(archive)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(owned: &[(&str, Owner)], volumes: &[&str]) -> (Layout, Vec<String>) {
        let mut archive = folders(owned.iter().copied()).unwrap();
        for (path, text) in [("./etc/passwd", "#\nbad\npg:x:70:71::/:/bin/sh\n"), ("etc/group", "staff:x:50:pg\n")] {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            archive.append_data(&mut header, path, text.as_bytes()).unwrap();
        }
        let volumes: Vec<_> = volumes.iter().map(|path| clean_path(path)).collect();
        (Layout::read(&*archive.into_inner().unwrap(), &volumes).unwrap(), volumes)
    }

    #[test]
    fn a_named_user_is_looked_up_in_the_image() {
        let (layout, _) = image(&[], &[]);
        for (named, owner) in [("pg", (70, 71)), ("pg:staff", (70, 50)), ("9", (9, 9)), ("9:0", (9, 0))] {
            assert_eq!(layout.owner(Some(named), &[]), Ok(owner));
        }
        assert!(layout.owner(Some("nobody"), &[]).unwrap_err().contains("no user \"nobody\""));
        assert!(layout.owner(Some("pg:wheel"), &[]).unwrap_err().contains("no group \"wheel\""));
    }

    #[test]
    fn without_a_name_the_owner_of_every_volume_runs_it() {
        let owned = [("a/", (70, 71)), ("b/", (70, 71)), ("c/", (5, 5)), ("d/", (70, 0))];
        for (volumes, owner) in
            [(&["/a/", "/b"][..], (70, 71)), (&["/a", "/c"], ROOT), (&["/a", "/x"], ROOT), (&["/d"], ROOT), (&[], ROOT)]
        {
            let (layout, volumes) = image(&owned, volumes);
            assert_eq!(layout.owner(None, &volumes), Ok(owner), "{volumes:?}");
        }
    }

    #[test]
    fn four_of_the_users_folders_are_writable_unless_a_volume_covers_them() {
        let paths = ["srv/e", "home/d", "data/c", "var/log/b", "var/lib/a", "var/lib/a/deep", "usr/f"];
        let mut owned = paths.map(|path| (path, (70, 71))).to_vec();
        owned.extend([("var/lib/other", (5, 5)), ("var/lib/apt", ROOT)]);
        let (layout, volumes) = image(&owned, &["/data"]);
        assert_eq!(layout.writable((70, 71), &volumes), ["/var/lib/a", "/var/log/b", "/home/d"]);
        assert_eq!(layout.writable(ROOT, &volumes), ["/var/lib/a", "/var/lib/other", "/var/log/b"]);
    }
}
