//! The app spec, as a value and as text.

mod names;
mod projects;
mod text;
mod values;
