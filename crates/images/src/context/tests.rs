use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;
use crate::Confinement;

struct Project(TempDir);

impl Project {
    fn with(dockerfile: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for (name, text) in [("Dockerfile", dockerfile), ("app.py", "1"), ("lib/a.py", "2"), (".env", "A=1")] {
            project.write(name, text);
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn recipe(&self) -> Recipe {
        Recipe { context: self.path(""), dockerfile: self.path("Dockerfile"), ..Recipe::default() }
    }

    fn confined(&self) -> Recipe {
        let confinement = Confinement { folder: self.path(""), withheld: vec![self.path(".env")] };
        Recipe { confinement: Some(confinement), ..self.recipe() }
    }

    fn key(&self) -> String {
        read(self.recipe(), None).unwrap().key
    }

    fn is_changed_by(&self, edit: impl FnOnce()) -> bool {
        let before = self.key();
        edit();
        self.key() != before
    }
}

#[test]
fn a_key_is_the_same_on_every_machine() {
    let project = Project::with("FROM base\nCOPY . .");
    project.write(".git/HEAD", "differs between clones");
    fs::set_permissions(project.path("app.py"), fs::Permissions::from_mode(0o664)).unwrap();
    assert_eq!(project.key(), Project::with("FROM base\nCOPY . .").key());
    // Running apps hold keys, so this may change only along with `KEY_VERSION`.
    assert_eq!(project.key(), "db18d4bccc35c76c6d9cb8e7");
}

#[test]
fn a_key_follows_what_the_build_reads_and_nothing_else() {
    let project = Project::with("FROM base\nCOPY app.py lib ./");
    project.write(".dockerignore", "**/*.pyc\nlib/cache\n!lib/cache/seed");
    for name in ["app.py", "lib/new.py", "lib/cache/seed"] {
        assert!(project.is_changed_by(|| project.write(name, "edited")), "{name}");
    }
    for name in [".env", "nginx/default.conf", "lib/a.pyc", "lib/cache/other"] {
        assert!(!project.is_changed_by(|| project.write(name, "edited")), "{name}");
    }
    let executable = fs::Permissions::from_mode(0o755);
    assert!(project.is_changed_by(|| fs::set_permissions(project.path("app.py"), executable).unwrap()));
    assert!(project.is_changed_by(|| project.write("Dockerfile", "FROM other\nCOPY app.py lib ./")));
    let with_target = Recipe { target: Some("test".into()), ..project.recipe() };
    let with_argument = Recipe { arguments: [("A".into(), "1".into())].into(), ..project.recipe() };
    for recipe in [with_target, with_argument] {
        assert_ne!(read(recipe, None).unwrap().key, project.key());
    }
}

#[test]
fn a_source_that_is_a_link_counts_what_it_leads_to() {
    let project = Project::with("FROM base\nCOPY current/a.py /");
    symlink("lib", project.path("current")).unwrap();
    assert!(project.is_changed_by(|| project.write("lib/a.py", "edited")));
}

#[test]
fn an_ignore_file_that_only_some_engines_read_calls_for_a_copy() {
    let project = Project::with("FROM base\nCOPY . .");
    project.write(".dockerignore", "lib");
    assert!(!read(project.recipe(), None).unwrap().needs_copy);
    project.write("Dockerfile.dockerignore", "app.py");
    assert!(read(project.recipe(), None).unwrap().needs_copy);
    assert!(!project.is_changed_by(|| project.write("app.py", "edited")));
}

#[tokio::test]
async fn a_confined_build_gets_a_copy_without_withheld_files() {
    let project = Project::with("FROM base\nCOPY . .");
    let inputs = Inputs::read(project.confined()).await.unwrap();
    assert!(inputs.needs_copy);
    let copy = inputs.copy().await.unwrap();
    assert_eq!(fs::read_to_string(copy.context.join("lib/a.py")).unwrap(), "2");
    assert!(!copy.context.join(".env").exists());

    project.write("app.py", "edited after the question");
    assert!(inputs.copy().await.unwrap_err().message.contains("changed"));
}

#[test]
fn a_confined_build_reads_no_dockerfile_through_a_link() {
    let (project, other) = (Project::with(""), Project::with("FROM base"));
    for target in [other.path("Dockerfile"), project.path(".env")] {
        fs::remove_file(project.path("Dockerfile")).unwrap();
        symlink(target, project.path("Dockerfile")).unwrap();
        assert!(read(project.confined(), None).err().unwrap().message.contains("outside the working folder"));
    }
}

#[test]
fn a_folder_of_data_is_neither_in_the_key_nor_given_to_the_engine() {
    let project = Project::with("FROM base\nCOPY . .");
    let clean = project.key();
    project.write("storage/orders", "private");
    let copy = tempfile::tempdir().unwrap();
    let recipe = Recipe { data_folders: vec![project.path("storage")], ..project.recipe() };
    let inputs = read(recipe, Some(copy.path())).unwrap();
    assert!(inputs.needs_copy && inputs.key == clean);
    assert!(copy.path().join("context/app.py").exists() && !copy.path().join("context/storage").exists());
}

#[test]
fn a_database_in_the_folder_is_known_by_its_header() {
    let project = Project::with("FROM base\nCOPY . .");
    let header = format!("{:100}", "SQLite format 3\0");
    project.write("db.sqlite3", &format!("{header}rows"));
    assert!(read(project.recipe(), None).unwrap().own_files.contains(&Fingerprint::from(Sha256::digest(header))));
}
