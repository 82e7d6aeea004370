//! An app spec, which needs no translation.

use purser_core::spec::{AppName, Finding, Origin, Severity, SpecText};

use crate::{
    DEFAULT_SIZE, Format, Loaded, Request,
    disk::{self, Text},
    loaded::Places,
    request::Input,
};

pub(crate) fn load(request: &Request, Text { path, label, text }: Text) -> Loaded {
    let image = if let [Input::Image { image, .. }] = &request.inputs[..] { Some(image) } else { None };
    let mut loaded = Loaded { file: path, label: image.is_none().then_some(label), ..Loaded::new(Some(Format::Spec)) };
    let spec = SpecText::parse(&text).and_then(|mut text| {
        match &request.size {
            Some(size) => text.set_size(size),
            None => text.default_size(DEFAULT_SIZE),
        }
        let spec = request.policy.map_or_else(|| text.spec(), |policy| text.check(policy));
        loaded.places = Places::Spec(text);
        spec
    });
    let stated = request.name.clone().or_else(|| spec.as_ref().ok()?.name().cloned());
    loaded.is_name_guessed = stated.is_none();
    loaded.name = stated.or_else(|| AppName::derive(&image.cloned().or_else(|| stem(request, &loaded))?));
    let mut origin = Origin::default();
    origin.files.extend(loaded.label.clone().filter(|_| loaded.file.is_some()));
    match spec {
        Ok(spec) => {
            if !request.profiles.is_empty() || !request.env_files.is_empty() {
                let message = "this is an app spec, which has no profiles and reads no variables; \
                               leave out the profile and the env file, or name a Compose file";
                loaded.findings.push(Finding::new(Severity::Warning, "", message));
            }
            origin.provenance = loaded.provenance(request);
            origin.findings.clone_from(&loaded.findings);
            loaded.spec = Some(spec.with_origin(origin));
        }
        Err(error) => {
            loaded.problems = error.problems().to_vec();
            loaded.findings = error.problems().iter().cloned().map(Finding::from).collect();
            loaded.findings.iter_mut().for_each(|finding| finding.file.clone_from(&loaded.label));
        }
    }
    loaded
}

/// A file with one of the usual names takes its folder's, and a pipe has none.
fn stem(request: &Request, loaded: &Loaded) -> Option<String> {
    let file = loaded.file.as_ref().filter(|file| request.folder.join(file).is_file())?;
    match file.file_stem()?.to_str()? {
        "purser" => disk::folder_name(request, file.parent()?),
        stem => Some(stem.to_owned()),
    }
}
