//! The app spec, as a value and as text.

mod names;
mod text;
mod values;
