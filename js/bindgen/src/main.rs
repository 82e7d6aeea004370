//! `purser-bindgen MODULE NAME FOLDER` writes a WebAssembly module, with its JavaScript and its types, into a folder.

use std::{env, error::Error};

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, module, name, folder] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: purser-bindgen MODULE NAME FOLDER".into());
    };
    let mut bindgen = Bindgen::new();
    bindgen.input_path(module).out_name(name).web(true)?.typescript(true).omit_default_module_path(true);
    Ok(bindgen.remove_name_section(true).remove_producers_section(true).generate(folder)?)
}
