//! Folders of files go in, and a spec and findings come out.

mod addresses;
mod backups;
mod building;
mod carried_files;
mod confinement;
mod finding;
mod folder;
mod jobs;
mod known_images;
mod like_docker;
mod limits;
mod merging;
mod purser_file;
mod secrets;
mod services;
mod settings;
mod storage;
mod variables;
mod withholding;
